"""The per-thread arithmetic forms that `isa` lacks, also with immediates, uniform operands and guards.

The tables spell out nearly every valid combination. Only a fixed sample of each pattern is recorded; set
CONFORMANCE_EXHAUSTIVE=1 to record or run them all. To see a case's kernel and inputs, from the folder of run.py:

    PYTHONPATH=. python3 suites/arithmetic.py cvt.rz.sat.f16.u64
"""

import os
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import replace

import _isa_scalar as scalar
import isa
from _isa_form import Builder, Form, Spelling, case, column_size, expand, load, simple
from _isa_values import Dice, element, packed, pool, width
from case import Case

OUT_OF_BOUNDS = 0x7FF7

# ptxas 13.0 gets these wrong, so a GPU has no result to agree with: it finds a sign bit in a zero, drops the guard, and
# turns the integer that the guard keeps into a float.
MISCOMPILED = {"bfe.s32-fixed_bc", "testp.normal.f32-guarded", "set.le.f32.s32-guarded"}


def video(s: Spelling) -> Form:
    """Flags: selectors, as in `isa`; `na`, `nb` and `nc` negate that operand."""
    form = scalar.video(replace(s, flags=tuple(flag for flag in s.flags if flag[0] != "n")))
    body, inputs = form.body, dict(form.inputs)
    for flag in s.flags:
        if flag[0] == "n":
            body = body.replace(f"%{flag[1]}", f"-%{flag[1]}")
        elif flag[0] in "ab" and len(flag) == 3:
            part = scalar.bit_counts(32, 256) if flag[0] == "b" and s.opcode.startswith("vsh") else pool("u8")
            inputs[flag[0]] = packed("b32", replace(part, type="u8") if flag[1] == "b" else pool("u16"))
    return replace(form, body=body, inputs=inputs)


def out_of_bounds(s: Spelling) -> Form:
    part = pool(element(s.type)).led_by((OUT_OF_BOUNDS, OUT_OF_BOUNDS | 0x8000))
    return simple(s.op, s.type, *[part if width(s.type) == 16 else packed(s.type, part)] * 3)


def convert_byte(s: Spelling) -> Form:
    """Beside bf16, an 8-bit type needs an 8-bit register."""
    form = scalar.convert(s)
    if s.type == "bf16":
        return replace(form, body=f".reg .b8 %byte; {s.op} %byte, %a; cvt.u16.u8 %d, %byte;")
    return replace(form, body=f".reg .b8 %byte; cvt.u8.u16 %byte, %a; {s.op} %d, %byte;")


def contracted(s: Spelling) -> Form:
    """A product, then this instruction on it. Flag `second`: the product is its second source."""
    sources = "%c, %product" if s.has("second") else "%product, %c"
    multiply = ".".join(["mul", *(word for word in s.words[1:] if word != "sat")])
    return replace(
        simple(s.op, s.type, s.type, s.type, s.type),
        body=f"{multiply} %product, %a, %b; {s.op} %d, {sources};",
        temporaries={"product": s.type},
        related=scalar.fused(s.type),
    )


def literal(type: str, bits: int) -> str:
    return {"f32": f"0f{bits:08X}", "f64": f"0d{bits:016X}"}.get(type, hex(bits))


def with_immediates(form: Form, names: str, label: str) -> Form:
    """Repeats the instruction, with other literals for these operands each time."""
    dice, body, outputs = Dice(label), "", {}
    for copy in range(6):
        text = form.body
        for name in names:
            if name in form.inputs:
                source = form.inputs[name]
                value = source.edges[copy] if copy < min(len(source.edges), 2) else source.any(dice)
                text = re.sub(rf"%{name}\b", literal(source.type, value), text)
        for name, type in form.outputs.items():
            text = re.sub(rf"%{name}\b", f"%{name}{copy}", text)
            outputs[f"{name}{copy}"] = type
        body += text
    return replace(form, body=body, outputs=outputs, threads=64, block=64)


def with_uniform(form: Form, names: str) -> Form:
    """All threads of a block read these operands from one row."""
    form = replace(form, threads=384, block=32)
    setup = "mad.lo.u32 %shared_row, %block, 29, 5;"
    for k, (name, source) in enumerate(form.inputs.items()):
        if name in names:
            setup += load(name, source.type, k * column_size(form), "%shared_row")
    return replace(form, setup=setup + form.setup, temporaries=form.temporaries | {"shared_row": "b32"})


def with_guard(form: Form) -> Form:
    """Where the guard fails, destinations and the carry flag keep what they had."""
    setup = "mul.lo.u32 %word, %row, 0x9e3779b9; setp.lt.s32 %guard, %word, 0; setp.lt.u32 %old, %word, 0x50000000;"
    for name, type in form.outputs.items():
        setup += f"mov.pred %{name}, %old;" if type == "pred" else f"selp.b{max(width(type), 16)} %{name}, 77, 5, %old;"
    return replace(
        form,
        setup=setup + "add.cc.u32 %word, %word, %word;" + form.setup,
        body="@!%guard " + form.body,
        temporaries=form.temporaries | {"guard": "pred", "old": "pred"},
    )


def build(builder: Builder, text: str) -> Form:
    """Flags for any builder: `fixed_ab` makes %a and %b immediates, `uniform_ab` makes them uniform; `guarded`."""
    spelling = Spelling.parse(text)
    use, _, names = spelling.flags[-1].partition("_") if spelling.flags else ("", "", "")
    if use in ("fixed", "uniform", "guarded"):
        spelling = replace(spelling, flags=spelling.flags[:-1])
    form = replace(builder(spelling), target=90)
    form = replace(form, threads=min(form.threads, 256 if len(form.inputs) > 1 else 384))
    match use:
        case "fixed":
            return with_immediates(form, names, text)
        case "uniform":
            return with_uniform(form, names)
        case "guarded":
            return with_guard(form)
    return form


SIGNS = "{u32,s32}"
INTEGERS = "{u16,s16,u32,s32,u64,s64}"
ANY_INTEGER = "{u8,s8,u16,s16,u32,s32,u64,s64}"
ROUND = "{rn,rz,rm,rp}"
WHOLE = "{rni,rzi,rmi,rpi}"
ORDER = "{eq,ne,lt,le,gt,ge}"
FLOAT_ORDER = "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}"
FINISH = "{,.add,.min,.max,-db0,-db2,-dh1}"
USES = "{fixed_a,fixed_b,fixed_abc,uniform_b,uniform_abc,guarded}"
UNARY_USES = "{fixed_a,uniform_a,guarded}"
REGISTER_USES = "{uniform_b,uniform_abc,guarded}"

# For each builder, patterns with the number of their forms that the recording holds.
TABLES: dict[Builder, dict[str, int]] = {
    scalar.integer: {
        f"{{mul,mad}}.{{lo,hi}}.{INTEGERS} {{mul,mad}}.wide.{{u16,s16,u32,s32}} {{mul24,mad24}}.{{lo,hi}}.{SIGNS}": 12,
        f"{{add,sub,sad,div,rem,min,max}}.{INTEGERS} {{min,max}}{{.u16x2,.s16x2,.relu.s16x2}}": 14,
        f"{{add,sub,mul.lo,mul.hi,mad.lo,sad,min,max}}.{INTEGERS}-{USES} {{add,sub,mad.hi}}.sat.s32-{USES}": 24,
        f"{{div,rem}}.{INTEGERS}-{{fixed_b,uniform_b,guarded}}": 12,
        f"{{mul,mad}}.wide.{{s16,u32,s32}}-{USES} mad24.{{lo,hi}}.{SIGNS}-{USES} {{abs,neg}}.s32-{UNARY_USES}": 10,
    },
    scalar.bits: {
        "shr.{b16,b64} shf.l.clamp.b32 bfind{,.shiftamt}.{u32,s32,u64,s64} szext.wrap.u32 prmt.b32.ecr": 8,
        "bfe.s64{,-undefined} cnot.b64": 3,
        f"shl.{{b16,b32,b64}}-{USES} shr.{INTEGERS}-{USES} shf.{{l,r}}.{{clamp,wrap}}.b32-{{fixed_c,uniform_c}}": 18,
        "bfe.{u32,s32,u64,s64}-{fixed_bc,fixed_b,fixed_c,uniform_bc} bfi.{b32,b64}-{fixed_ce,fixed_c,uniform_ce}": 12,
        "prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}-{fixed_c,fixed_bc,uniform_c,guarded} fns.b32-{fixed_bc,fixed_c}": 12,
        f"{{bmsk.clamp.b32,bmsk.wrap.b32,szext.clamp.s32}}-{USES}": 4,
        f"{{and,or,xor}}.{{pred,b16,b32,b64}}-{USES} {{popc,clz,brev,not,cnot}}.{{b32,b64}}-{UNARY_USES}": 14,
    },
    scalar.lop3: {
        " ".join(f"lop3.b32-{table:#04x}" for table in range(256)): 12,
        "lop3{,.and,.or}.b32-0x{1b,6a,ea}-{fixed_bc,uniform_b,guarded}": 4,
    },
    scalar.carry: {
        "{add.cc,sub.cc,addc,subc,addc.cc,subc.cc}.{u32,s32,u64,s64}{,-uniform_ab,-guarded}": 12,
        "{mad.lo.cc,mad.hi.cc,madc.lo,madc.hi,madc.lo.cc,madc.hi.cc}.{u32,s32,u64,s64}{,-uniform_ab,-guarded}": 12,
    },
    video: {
        f"{{dp4a,dp2a.lo,dp2a.hi}}.{SIGNS}.{SIGNS}{{,-fixed_b,-fixed_c,-uniform_b}}": 10,
        f"{{vadd,vsub,vabsdiff,vmin,vmax}}.{SIGNS}.{SIGNS}.{SIGNS}{{,.sat}}{FINISH}{{,-ab1-bh1,-ah0}}": 60,
        f"{{vshl,vshr}}.{SIGNS}.{SIGNS}.u32{{,.sat}}.{{clamp,wrap}}{FINISH}{{,-ah1-bb3}}": 30,
        f"vset.{SIGNS}.{SIGNS}.{ORDER}{FINISH}{{,-ab3-bb0}}": 14,
        f"vmad.{SIGNS}.{SIGNS}.{SIGNS}{{,.sat}}{{,.shr7,.shr15}}{{,.po,-na,-nc,-na-nb-nc}}{{,-ah1-bb2}}": 40,
        f"{{vadd,vsub,vavrg,vabsdiff,vmin,vmax}}2.{SIGNS}.{SIGNS}.{SIGNS}{{,.sat,.add}}{{,-dh1-ah02-bh31}}": 24,
        f"{{vadd,vsub,vavrg,vabsdiff,vmin,vmax}}4.{SIGNS}.{SIGNS}.{SIGNS}{{,.sat,.add}}{{,-db310-ab7025-bb1164}}": 24,
        f"vset2.{SIGNS}.{SIGNS}.{ORDER}{{,.add}}{{,-dh0-ah33-bh12}}": 6,
        f"vset4.{SIGNS}.{SIGNS}.{ORDER}{{,.add}}{{,-db21-ab0123-bb5570}}": 6,
        f"{{vsub.s32.u32.s32.sat.add,vmad.s32.s32.s32}}-{USES} vsub4.s32.s32.s32.sat-{REGISTER_USES}": 4,
    },
    scalar.floating: {
        f"{{add,sub,mul,fma,mad}}.{ROUND}{{,.ftz}}{{,.sat}}.f32 {{div,rcp,sqrt}}.{ROUND}{{,.ftz}}.f32": 24,
        f"{{add,sub,mul,fma,mad,div,rcp,sqrt}}.{ROUND}.f64 rcp.{ROUND}.ftz.f64": 8,
        "{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}.{f32,f16,f16x2} {min,max}{,.NaN}{,.xorsign.abs}.{bf16,bf16x2}": 20,
        "{add,sub,mul}{,.rn}{,.ftz}{,.sat}.{f16,f16x2} fma.rn{,.ftz}{,.sat,.relu}.{f16,f16x2}": 14,
        "fma.rn{,.relu}.{bf16,bf16x2} {add,sub,mul}.rn.{bf16,bf16x2} {abs,neg}.ftz.{f16,f16x2}": 12,
        f"{{add,sub,mul,fma,div}}.{{rn,rm}}{{.f32,.ftz.f32,.f64}}-{USES}": 30,
        f"{{min,max,copysign}}.{{f32,f64}}-{USES} {{abs,neg,sqrt.rn,rcp.rz}}.{{f32,f64}}-{UNARY_USES}": 14,
        f"{{add,mul,fma.rn,max}}.{{f16,f16x2,bf16,bf16x2}}-{REGISTER_USES}": 8,
    },
    out_of_bounds: {"fma.rn.oob{,.relu}.{f16,f16x2,bf16,bf16x2} fma.rn.oob.sat.f16": 4},
    contracted: {"{add,sub}{,.rn}.{f32,f64,f16,f16x2,bf16,bf16x2}{,-second} add.{ftz,sat}.{f32,f16}": 16},
    scalar.approximate: {
        "ex2.approx.ftz.bf16x2 div.approx.ftz.f32-huge {sin,cos}.approx.ftz.f32-far": 4,
        "{rsqrt,lg2,ex2,sin}.approx{,.ftz}.f32-{uniform_a,guarded}": 6,
    },
    scalar.convert: {
        f"cvt.{ANY_INTEGER}.{ANY_INTEGER}{{,-r32,-r64}}": 16,
        "cvt.sat.{u8,u16,u32,u64}.{s8,s16,s32,s64}{,-r64} cvt.sat.{s8.u8,s16.u16,s32.u32,s64.u64}{,-r64}": 10,
        f"cvt.sat.{{u8,s8}}.{INTEGERS} cvt.sat.{{u16,s16}}.{{u32,s32,u64,s64}} cvt.sat.{SIGNS}.{{u64,s64}}": 6,
        f"cvt.{WHOLE}{{,.sat}}.{ANY_INTEGER}.{{f16,f32,f64}} cvt.{WHOLE}.ftz.{ANY_INTEGER}.f32{{,-r64}}": 40,
        f"cvt.{WHOLE}.{INTEGERS}.bf16 cvt.{ROUND}.bf16.{INTEGERS}": 16,
        f"cvt.{ROUND}{{,.sat}}.{{f16,f32,f64}}.{ANY_INTEGER} cvt.{ROUND}.ftz.f32.{ANY_INTEGER}": 24,
        "cvt{,.rni,.rzi,.rmi,.rpi}{,.sat}{.f16.f16,.f32.f32,.ftz.f32.f32,.f64.f64}": 12,
        "cvt{,.rni,.rzi,.rmi,.rpi}.bf16.bf16 cvt{,.rn,.rz,.rm,.rp}.{f16.bf16,bf16.f16,f64.bf16,ftz.f32.bf16}": 12,
        f"cvt{{,.ftz}}{{,.sat}}.{{f32.f16,f64.f32}} cvt.sat.f64.f16 cvt.{ROUND}{{,.ftz}}.bf16.f32": 10,
        f"cvt.{ROUND}{{,.ftz}}{{,.sat}}.{{f32.f64,f16.f32}} cvt.{ROUND}.{{f16.f64,sat.f16.f64,bf16.f64}}": 20,
        "cvt.{rn,rz}{,.relu}{,.satfinite}.{f16,bf16,f16x2,bf16x2}.f32 cvt.rz.relu.tf32.f32": 12,
        "cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.{f32,f16x2} cvt.rn{,.relu}.f16x2.{e4m3x2,e5m2x2}": 4,
        "cvt.pack.sat.{u4,s2}.s32.b32 cvt.pack.sat.{u8,s4}.s32.b32-{fixed_c,uniform_b}": 4,
        f"cvt.{{rn.f32.s32,rz.f64.u64,rn.f16.f32,rn.f32.f64,rm.bf16.f32,s64.s8,sat.u8.s32}}-{UNARY_USES}": 8,
        f"cvt.{{rzi.s32.f32,rni.u8.f32,rpi.u64.f64,rmi.f32.f32,f64.f32,rn.f16x2.f32}}-{UNARY_USES}": 8,
    },
    convert_byte: {f"cvt.{WHOLE}.{{u8,s8}}.bf16 cvt.{ROUND}.bf16.{{u8,s8}}": 4},
    scalar.compare: {
        f"setp.{ORDER}.{INTEGERS} setp.{{lo,ls,hi,hs}}.{{u16,u32,u64}}": 6,
        f"setp.{FLOAT_ORDER}.{{f32,ftz.f32,f64,f16,ftz.f16,f16x2,ftz.f16x2,bf16,bf16x2}}": 20,
        "setp.{le,neu}.{and,or,xor}.{f32,f64,f16x2,bf16x2}{,-not}{,-pair} setp.gt.xor.{f16,bf16}-not": 8,
        f"set.{{eq,ne}}.{{u32,s32,f32,f16,bf16}}.{{b16,b32,b64}} set.{{lt,ge}}.{{s32,f32,f16,bf16}}.{INTEGERS}": 10,
        "set.{eq,le,gtu,nan}.{u32,f32,f16,bf16}.{f32,f64} set.{eq,ltu}.ftz.{s32,f32,f16}.f32": 10,
        "set.{ne,le,gtu,num}{,.ftz}.{u16.f16,s16.f16,u32.f16,f16.f16,s32.f16x2,f16x2.f16x2}": 10,
        "set.{ne,le,gtu,num}.{s16.bf16,u32.bf16,bf16.bf16,bf16.f16,s32.bf16x2,bf16x2.bf16x2}": 8,
        "set.lt.{and,or,xor}.{f16.s16,u16.f16,f16x2.f16x2,u32.bf16x2,f32.f64}{,-not}": 6,
        f"slct.{{b16,u32,f64}}.{{s32,f32}} slct.ftz.{{s16,b64}}.f32 testp.{{infinite,number}}.f64 selp.{INTEGERS}": 6,
        f"setp.{{eq,lt,ge}}.{{s16,u32,s64,f32,f64}}-{USES} setp.gt.or.f32-pair-{USES} set.le.f32.s32-{USES}": 18,
        f"selp.{{b16,f32,u64}}-{USES} slct.b32.{{s32,f32}}-{USES} testp.normal.f32-{UNARY_USES}": 8,
    },
}


def forms(exhaustive: bool) -> Iterator[tuple[str, Form]]:
    known = {text for table in isa.TABLES.values() for patterns in table.values() for text in expand(patterns)}
    known |= MISCOMPILED
    for builder, table in TABLES.items():
        prefix = "mul+" if builder is contracted else ""
        for patterns, count in table.items():
            texts = [text for text in expand(patterns) if prefix + text not in known]
            known.update(prefix + text for text in texts)
            chosen = texts if exhaustive else sorted(texts, key=lambda text: zlib.crc32(text.encode()))[:count]
            yield from ((prefix + text, build(builder, text)) for text in chosen)


def cases() -> Iterator[Case]:
    return (case(name, form) for name, form in forms(bool(os.environ.get("CONFORMANCE_EXHAUSTIVE"))))


if __name__ == "__main__":
    isa.show(sys.argv[1], dict(forms(exhaustive=True))[sys.argv[1]])
