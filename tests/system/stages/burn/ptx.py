"""Translates the few PTX instructions of the burn's kernels into C++, to run without a GPU."""

import re

HEAD = """using u32 = std::uint32_t;
using u64 = std::uint64_t;
using pred = bool;
struct Thread { u32 tid, ntid, ctaid, nctaid; };
using Kernel = void (*)(void**, Thread);
"""
INSTRUCTIONS = {
    "mov.u32": "{0} = {1}", "mov.u64": "{0} = {1}", "cvt.u64.u32": "{0} = {1}",
    "cvta.to.global.u64": "{0} = {1}", "ld.param.u64": "{0} = {1}",
    "ld.global.u64": "{0} = *(u64*){1}", "st.global.u64": "*(u64*){0} = {1}",
    "red.global.add.u64": "*(u64*){0} += {1}",
    "add.u64": "{0} = {1} + {2}", "and.b64": "{0} = {1} & {2}", "xor.b64": "{0} = {1} ^ {2}",
    "shr.u64": "{0} = {1} >> {2}", "mul.lo.u64": "{0} = {1} * {2}",
    "mul.wide.u32": "{0} = u64({1}) * {2}", "mad.lo.u64": "{0} = {1} * {2} + {3}",
    "mad.wide.u32": "{0} = u64({1}) * {2} + {3}",
    "setp.ge.u64": "{0} = {1} >= {2}", "setp.ne.u64": "{0} = {1} != {2}",
    "bra": "goto {0}", "call": "{0} = {1}({2}, {3})"}


def statement(line, result):
    if line.endswith(":"):
        return line
    if line.startswith(".reg"):
        return line.replace(".reg .", "")
    guard, name, rest = re.fullmatch(r"(?:@(\w+) )?([\w.]+)(.*);", line).groups()
    operands = re.findall(r"[\w.]+", re.sub(r"%(\w+)\.x", r"self.\1", rest))
    code = f"return {result}" if name == "ret" else INSTRUCTIONS[name].format(*operands)
    return f"if ({guard or 'true'}) {code};"


def translate(ptx):
    code, entries = HEAD, []
    for result, name, parameters, body in re.findall(
            r"^\.(?:func \(.* (\w+)\)|visible \.entry) (\w+)\((.*)\)\n\{\n([^}]*)\}", ptx, re.M):
        names = re.findall(r"\.u64 (\w+)", parameters)
        if result:
            code += f"static u64 {name}({', '.join(f'u64 {n}' for n in names)}) {{ u64 {result};\n"
        else:
            entries.append(f'{{"{name}", {name}}}')
            code += f"static void {name}(void** given, Thread self) {{\n"
            code += "".join(f"u64 {n} = *(u64*)given[{i}];\n" for i, n in enumerate(names))
        code += "\n".join(statement(line.strip(), result) for line in body.splitlines()) + "\n}\n"
    return code + f"static const std::map<std::string, Kernel> kernels{{{', '.join(entries)}}};\n"
