#!/usr/bin/env bash
# Cross-builds for Windows into target/windows, and runs the C examples there under Wine.
# Needs `rustup target add x86_64-pc-windows-gnu`, mingw-w64 and Wine. Arguments go to cargo.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD

cargo build --locked --target x86_64-pc-windows-gnu --profile "${PROFILE:-release}" "$@"
built=target/x86_64-pc-windows-gnu/${PROFILE:-release}
mkdir -p target/windows
find "${built/%dev/debug}" -maxdepth 1 \( -name '*.dll' -o -name '*.exe' \) -exec cp {} target/windows \;
cp include/* bindings/labview/* target/windows
python3 plugins/model-onnx/fetch_runtime.py target/windows Windows-AMD64

cd target/windows
for example in clone verifier; do
    x86_64-w64-mingw32-gcc -I. "$root/examples/$example.c" puflab.dll -o "$example.exe"
done
export WINEPREFIX=$root/target/wine WINEPATH=$root/target/wine-shim WINEDEBUG=-all
mkdir -p "$WINEPATH"
x86_64-w64-mingw32-gcc -shared "$root/bindings/packaging/wine_random.c" -ladvapi32 \
    -o "$WINEPATH/bcryptprimitives.dll"
rm -f fleet.db*
wine verifier.exe fleet.db
wine clone.exe clone.onnx arbiter:n=16 crps=1000
rm -f fleet.db* clone.onnx clone.exe verifier.exe
