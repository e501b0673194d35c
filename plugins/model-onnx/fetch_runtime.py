"""Put a pinned ONNX Runtime library in a folder, from the wheel that its makers publish."""

import platform
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

VERSION = "1.24.4"
# For each system: the wheel's platform tag, its SHA-256, and the library's name inside and out.
WHEELS = {
    "Linux-x86_64": (
        "manylinux_2_28_x86_64",
        "e54ad52e61d2d4618dcff8fa1480ac66b24ee2eab73331322db1049f11ccf330",
        f"libonnxruntime.so.{VERSION}",
        "libonnxruntime.so",
    ),
    "Linux-aarch64": (
        "manylinux_2_28_aarch64",
        "046ff290045a387676941a02a8ae5c3ebec6b4f551ae228711968c4a69d8f6b7",
        f"libonnxruntime.so.{VERSION}",
        "libonnxruntime.so",
    ),
    "Darwin-arm64": (
        "macosx_14_0_arm64",
        "0bdfce8e9a6497cec584aab407b71bf697dac5e1b7b7974adc50bf7533bdb3a2",
        f"libonnxruntime.{VERSION}.dylib",
        "libonnxruntime.dylib",
    ),
    "Windows-AMD64": (
        "win_amd64",
        "b43b63eb24a2bc8fc77a09be67587a570967a412cccb837b6245ccb546691153",
        "onnxruntime.dll",
        "onnxruntime.dll",
    ),
}


def fetch(folder: Path, system: str) -> None:
    if system not in WHEELS:
        sys.exit(f"no pinned ONNX Runtime for {system}; point PUFLAB_ONNXRUNTIME at your own")
    tag, digest, inside, name = WHEELS[system]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        pin = Path(scratch, "pin.txt")
        pin.write_text(f"onnxruntime=={VERSION} --hash=sha256:{digest}\n")
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        target = ["--only-binary=:all:", "--python-version=3.11", f"--platform={tag}"]
        subprocess.run([*download, *target, "-r", str(pin), "-d", scratch], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            notices = [wheel.read(f"onnxruntime/{n}") for n in ("LICENSE", "ThirdPartyNotices.txt")]
            (folder / "onnxruntime-notices.txt").write_bytes(b"\n".join(notices))
            Path(wheel.extract(f"onnxruntime/capi/{inside}", scratch)).replace(folder / name)


if __name__ == "__main__":
    own_system = f"{platform.system()}-{platform.machine()}"
    fetch(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else own_system)
