"""Code for the operations that take whole arrays. Each array is contiguous, by rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesreg.backend.arrays import Floats
from bayesreg.backend.compiler.library import linear_algebra
from bayesreg.backend.compiler.writer import Writer, literal, vector_type

_LANES = 32  # Enough registers at a time to keep the adders busy.


class Operand(NamedTuple):
    address: str
    size: str
    """Its number of elements."""
    columns: str
    """The length of its last axis."""


def copy(w: Writer, target: str, source: str, count: str) -> None:
    size = w(f"shl i64 {count}, 3")
    w.call(
        "llvm.memcpy.p0.p0.i64",
        "void",
        ("ptr", target),
        ("ptr", source),
        ("i64", size),
        ("i1", "0"),
    )


def _gather(w: Writer, _: Any, out: Operand, source: Operand, table: Operand) -> None:
    with w.loop(table.size) as i:
        position, target = (
            w(f"fptosi double {w.load(w.at(table.address, i))} to i64"),
            w.at(out.address, i),
        )
        w.store(literal(0), target)
        with w.when(w(f"icmp ult i64 {position}, {source.size}")):
            w.store(w.load(w.at(source.address, position)), target)


def _scatter(w: Writer, _: Any, out: Operand, source: Operand, table: Operand) -> None:
    """The gather's adjoint."""
    with w.loop(out.size) as i:
        w.store(literal(0), w.at(out.address, i))
    with w.loop(table.size) as i:
        position = w(f"fptosi double {w.load(w.at(table.address, i))} to i64")
        with w.when(w(f"icmp sge i64 {position}, 0")):
            target = w.at(out.address, position)
            w.store(w(f"fadd double {w.load(target)}, {w.load(w.at(source.address, i))}"), target)


def _search(w: Writer, _: Any, out: Operand, edges: Operand, x: Operand) -> None:
    """The number of edges at or below each x, found one bit at a time from the highest."""
    bits = w(f"sub i64 64, {w.call('llvm.ctlz.i64', 'i64', ('i64', edges.size), ('i1', '0'))}")
    with w.loop(x.size) as i:
        value, found = w.load(w.at(x.address, i)), w.local("i64", "0")
        with w.loop(bits) as j:
            bit = w(f"shl i64 1, {w(f'sub i64 {bits}, {w(f"add i64 {j}, 1")}')}")
            trial = w(f"or i64 {w.load(found, 'i64')}, {bit}")
            with w.when(w(f"icmp ule i64 {trial}, {edges.size}")):
                edge = w.load(w.at(edges.address, w(f"sub i64 {trial}, 1")))
                with w.when(w(f"fcmp ule double {edge}, {value}")):
                    w.store(trial, found, "i64")
        w.store(w(f"sitofp i64 {w.load(found, 'i64')} to double"), w.at(out.address, i))


def _fortran(w: Writer, name: str, *arguments: Operand | str | float) -> str:
    """Every argument goes by address. A matrix by rows is, to Fortran, its transpose. Gives the
    address of the last argument."""
    addresses = []
    for argument in arguments:
        if isinstance(argument, Operand):
            addresses.append(argument.address)
        elif isinstance(argument, float):
            addresses.append(w.local("double", literal(argument)))
        else:  # A letter, or an integer.
            number = str(ord(argument)) if argument.isalpha() else w(f"trunc i64 {argument} to i32")
            addresses.append(w.local("i32", number))
    w.call(linear_algebra(name), "void", *(("ptr", address) for address in addresses))
    return addresses[-1]


def _matmul(w: Writer, _: Any, out: Operand, left: Operand, right: Operand) -> None:
    rows, inner, columns = w(f"udiv i64 {left.size}, {left.columns}"), left.columns, out.columns
    factors = right, columns, left, inner
    _fortran(w, "dgemm", "N", "N", columns, rows, inner, 1.0, *factors, 0.0, out, columns)


def _matvec(
    w: Writer, setting: tuple[bool, str], out: Operand, matrix: Operand, vector: Operand
) -> None:
    """`setting` says whether the vector is on the left, and has the address of the matrix's
    `in_single_precision`, or 0. The time goes in reading the matrix, and that one is half the size.
    """
    (is_left, singles), rows = setting, w(f"udiv i64 {matrix.size}, {matrix.columns}")
    with w.when(w(f"icmp eq ptr {singles}, null")):
        operands = matrix, matrix.columns, vector, "1", 0.0, out, "1"
        _fortran(w, "dgemv", "N" if is_left else "T", matrix.columns, rows, 1.0, *operands)
    with w.when(w(f"icmp ne ptr {singles}, null")):
        _matvec_of_singles(w, is_left, out, singles, rows, matrix.columns, vector)


def in_single_precision(matrix: Floats) -> NDArray[np.float32] | None:
    """With zeros to fill each row's last vector; None if digits would be lost."""
    if not np.array_equal(singles := matrix.astype(np.float32, order="C"), matrix):
        return None
    return np.pad(singles, [(0, 0), (0, -matrix.shape[1] % _LANES)])


def _matvec_of_singles(
    w: Writer, is_left: bool, out: Operand, singles: str, rows: str, columns: str, vector: Operand
) -> None:
    """The arithmetic is still in double precision."""
    kind, zeros = vector_type(_LANES), literal(0, _LANES)
    stride = w(f"and i64 {w(f'add i64 {columns}, {_LANES - 1}')}, {-_LANES}")
    along_row = w(f"alloca double, i64 {stride}, align 64")
    with w.loop(stride, _LANES) as j:
        w.store(zeros, w.at(along_row, j), kind)
    if not is_left:
        copy(w, along_row, vector.address, columns)

    def add(total: str, row: str, j: str, factor: str) -> None:
        narrow = vector_type(_LANES, "float")
        entries = w(f"load {narrow}, ptr {w.at(row, j, 'float')}, align 4")
        product = w(f"fmul contract {kind} {w(f'fpext {narrow} {entries} to {kind}')}, {factor}")
        w.store(w(f"fadd contract {kind} {w.load(total, kind)}, {product}"), total, kind)

    with w.loop(rows) as i:
        row = w.at(singles, w(f"mul i64 {i}, {stride}"), "float")
        if is_left:
            factor = w.splat(w.load(w.at(vector.address, i)), _LANES)
            with w.loop(stride, _LANES) as j:
                add(w.at(along_row, j), row, j, factor)
        else:
            total = w.local(kind, zeros)
            with w.loop(stride, _LANES) as j:
                add(total, row, j, w.load(w.at(along_row, j), kind))
            lanes = ("double", literal(0)), (kind, w.load(total, kind))
            name = f"llvm.vector.reduce.fadd.v{_LANES}f64"
            w.store(w.call(name, "double", *lanes, flags="reassoc"), w.at(out.address, i))
    if is_left:
        copy(w, out.address, along_row, columns)


def _cholesky(w: Writer, _: Any, out: Operand, matrix: Operand) -> None:
    """The lower factor; NaN if there is none."""
    size = matrix.columns
    copy(w, out.address, matrix.address, out.size)
    failed = w(f"icmp ne i32 {w.load(_fortran(w, 'dpotrf', 'U', size, out, size, '0'), 'i32')}, 0")
    _fill_upper(w, out, mirrored=False)
    with w.when(failed), w.loop(out.size) as i:
        w.store(literal(float("nan")), w.at(out.address, i))


def _cholesky_adjoint(w: Writer, _: Any, out: Operand, factor: Operand, adjoint: Operand) -> None:
    """The lower half of L⁻ᵀ P L⁻¹, for P the lower half of Lᵀ × adjoint and its mirror image
    (Murray 2016, arXiv:1602.07527, equation 10)."""
    size = factor.columns
    copy(w, out.address, adjoint.address, out.size)
    operands = "N", size, size, 1.0, factor, size, out, size
    _fortran(w, "dtrmm", "R", "U", "T", *operands)
    _fill_upper(w, out, mirrored=True)
    _fortran(w, "dtrsm", "L", "U", "N", *operands)
    _fortran(w, "dtrsm", "R", "U", "T", *operands)
    _fill_upper(w, out, mirrored=False)
    with w.loop(size) as i:
        diagonal = _element(w, out, i, i)
        w.store(w(f"fmul double {w.load(diagonal)}, 0.5"), diagonal)


def _inverse(w: Writer, _: Any, out: Operand, factor: Operand, identity: Operand) -> None:
    """(LLᵀ)⁻¹."""
    copy(w, out.address, factor.address, out.size)
    _fortran(w, "dpotri", "U", out.columns, out, out.columns, "0")
    _fill_upper(w, out, mirrored=True)


def _fill_upper(w: Writer, matrix: Operand, *, mirrored: bool) -> None:
    """With the lower half's mirror image, or with zeros."""
    with w.loop(matrix.columns) as i, w.loop(matrix.columns, start=w(f"add i64 {i}, 1")) as j:
        value = w.load(_element(w, matrix, j, i)) if mirrored else literal(0)
        w.store(value, _element(w, matrix, i, j))


def _element(w: Writer, matrix: Operand, row: str, column: str) -> str:
    return w.at(matrix.address, w(f"add i64 {w(f'mul i64 {row}, {matrix.columns}')}, {column}"))


def _solve(
    w: Writer, setting: tuple[bool, int], out: Operand, triangle: Operand, right: Operand
) -> None:
    (is_lower, dimensions), size = setting, triangle.columns
    half = "U" if is_lower else "L"
    copy(w, out.address, right.address, out.size)
    if dimensions == 1:
        _fortran(w, "dtrsv", half, "T", "N", size, triangle, size, out, "1")
    else:
        count = w(f"udiv i64 {out.size}, {size}")
        _fortran(w, "dtrsm", "R", half, "N", "N", count, size, 1.0, triangle, size, out, count)


def _callback(w: Writer, function: str, *operands: Operand) -> None:
    """`function` gets a list of each operand's address and count, the result's first."""
    listed = w.local(f"[{2 * len(operands)} x i64]")
    for i, operand in enumerate(operands):
        w.store(operand.address, w.at(listed, 2 * i), "ptr")
        w.store(operand.size, w.at(listed, 2 * i + 1), "i64")
    w.do(f"call void {function}(ptr {listed})")


ROUTINES: dict[str, Callable[..., None]] = {
    "gather": _gather,
    "scatter": _scatter,
    "search": _search,
    "matmul": _matmul,
    "matvec": _matvec,
    "cholesky": _cholesky,
    "cholesky_adjoint": _cholesky_adjoint,
    "inverse": _inverse,
    "solve": _solve,
    "callback": _callback,
}
