"""Writes the files that follow from puflab.h. `make headers` runs this."""

from pathlib import Path

from header import ROOT, Function, Parameter, constants, functions

NOTICE = "Made from puflab.h; `make headers` refreshes it."
# For each element type: its spelling without stdint.h, LabVIEW's name, and MATLAB's class.
TYPES = {
    "char": ("char", "", "UINT8"),
    "uint8_t": ("unsigned char", "U8", "UINT8"),
    "int32_t": ("int", "I32", "INT32"),
    "uint32_t": ("unsigned int", "U32", "UINT32"),
    "uint64_t": ("unsigned long long", "U64", "UINT64"),
    "float": ("float", "SGL", "SINGLE"),
    "double": ("double", "DBL", "DOUBLE"),
}


def labview_declaration(parameter: Parameter) -> str:
    plain, name = TYPES[parameter.element][0], parameter.name
    if parameter.role == "number":
        return f"{plain} {name}"
    const = "const " if parameter.role in ("text", "array") else ""
    # Brackets are how the wizard tells an array from a pointer to one number.
    single = parameter.role == "output" or parameter.element == "char"
    return f"{const}{plain} *{name}" if single else f"{const}{plain} {name}[]"


def labview_header() -> str:
    lines = [f"/* For LabVIEW's Import Shared Library wizard. {NOTICE} */", ""]
    lines += [f"#define {name} {value}" for name, value in constants().items()] + [""]
    for function in functions():
        parameters = ", ".join(map(labview_declaration, function.parameters))
        lines.append(f"int {function.name}({parameters});")
    return "\n".join(lines) + "\n"


def node_settings(parameter: Parameter) -> str:
    number = TYPES[parameter.element][1]
    if parameter.element == "char":
        size = "capacity" if parameter.role == "buffer" else ""
        return f"String | | C String Pointer | {'out' if size else 'in'} | {size}"
    return {
        "number": f"Numeric | {number} | Value | in | ",
        "output": f"Numeric | {number} | Pointer to Value | out | ",
        "array": f"Array | {number} | Array Data Pointer | in | ",
        "update": f"Array | {number} | Array Data Pointer | in, out | {parameter.name}_length",
        "buffer": f"Array | {number} | Array Data Pointer | out | capacity",
    }[parameter.role]


def labview_table() -> str:
    lines = ["# Call Library Function node settings", "", NOTICE, ""]
    lines += ["Every node has the calling convention C, runs in any thread, and returns an I32."]
    for function in functions():
        lines += ["", f"## {function.name}", "", function.summary, ""]
        lines += ["| parameter | type | data type | pass | direction | minimum size |"]
        lines += ["|---" * 6 + "|"]
        lines += [f"| {each.name} | {node_settings(each)} |" for each in function.parameters]
    return "\n".join(lines) + "\n"


def matlab_call(function: Function) -> str:
    """One arm of the gateway. Each statement takes a MATLAB argument or makes a result."""
    statements, arguments = [], []
    parameters = iter(function.parameters)
    for each in parameters:
        name, kind = each.name, f"mx{TYPES[each.element][2]}_CLASS"
        if name == "context" and each.role == "number":
            arguments.append("context")
        elif each.role == "number":
            statements.append(f"{each.element} {name} = ({each.element})take_number(call);")
            arguments.append(name)
        elif each.role == "text":
            take = "take_options" if name == "options" else "take_text"
            statements.append(f"const char *{name} = {take}(call);")
            arguments.append(name)
        elif each.role == "output":
            give = "give_report(call)" if name == "report" else f"give_number(call, {kind})"
            statements.append(f"{each.element} *{name} = {give};")
            arguments.append(name)
        elif each.role == "buffer":
            next(parameters), next(parameters)
            kind = "mxLOGICAL_CLASS" if name == "responses" else kind
            statements.append(f"{each.element} *{name} = give_buffer(call, {kind});")
            arguments += [name, "call->capacity", "&call->needed"]
        elif name in ("challenges", "words"):
            next(parameters), next(parameters)
            statements.append(f"const {each.element} *{name} = take_{name}(call);")
            arguments += [name, "call->rows", "call->bits"]
        else:
            # Responses are followed by their columns and repeats, and all else by its length.
            length = f"{next(parameters).name}"
            take = "take_responses" if length == "columns" else "take_array"
            statements.append(f"uint64_t {length} = 0;")
            statements.append(f"const {each.element} *{name} = {take}(call, {kind}, &{length});")
            arguments += [name, length]
            if length == "columns":
                arguments.append(f"call->{next(parameters).name}")
    statements.append(f"return {function.name}({', '.join(arguments)});")
    body = "".join(f"    {statement}\n" for statement in statements)
    return f'if (strcmp(name, "{function.name.removeprefix("puflab_")}") == 0) {{\n{body}}}\n'


def matlab_calls() -> str:
    # The gateway owns the context, and MATLAB keeps its chips in a store, not as bare records.
    left_out = ("puflab_context_create", "puflab_context_free", "puflab_record_", "puflab_enrollm")
    wanted = [function for function in functions() if not function.name.startswith(left_out)]
    return f"/* {NOTICE} */\n" + "".join(map(matlab_call, wanted))


def generated() -> dict[Path, str]:
    return {
        ROOT / "bindings/labview/puflab_labview.h": labview_header(),
        ROOT / "bindings/labview/nodes.md": labview_table(),
        ROOT / "bindings/matlab/+puflab/+internal/calls.inc": matlab_calls(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
