"""Schedule formulas as a routine: short loops over the lanes, between calls to the runtime."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count, islice

import sympy as sp

from symgeo.codegen.hoisting import Hoisted
from symgeo.codegen.primitives import PRIMITIVES, lower, primitive_name
from symgeo.codegen.printer import Names, cython, wrapped
from symgeo.codegen.sharing import shared
from symgeo.codegen.statistics import Mean
from symgeo.codegen.tabulation import Table
from symgeo.specification.moment import Crossing, Moment, symbols_in

#: A loop is closed after this many operations, so that the processor overlaps its iterations.
LOOP_COST = 45
WEIGHT = sp.Dummy("weight", real=True)
_MOST_ARRAYS = 64

#: Statements: what each assigns to, and its formula.
type Loop = list[tuple[sp.Symbol | str, sp.Expr]]


@dataclass(frozen=True)
class Routine:
    name: str
    purpose: str
    inputs: int
    outputs: int
    declarations: list[str]
    lines: list[str]
    operations: int


@dataclass
class Program:
    """The routines of a module, each after those that it calls."""

    tables: list[Table] = field(default_factory=list)
    columns: list[sp.Symbol] = field(default_factory=list)
    routines: list[Routine] = field(default_factory=list)
    primitives: set[str] = field(default_factory=set)
    parts: dict[tuple[object, ...], str] = field(default_factory=dict)

    def add(
        self,
        name: str,
        purpose: str,
        inputs: Sequence[sp.Symbol],
        outputs: Sequence[sp.Expr],
        assign: str = "=",
    ) -> None:
        writer = _Writer(self, {symbol: f"given[{k}]" for k, symbol in enumerate(inputs)})
        for symbol in inputs:
            writer.names[symbol]  # the user's names come first
        for number, table in enumerate(self.tables):
            writer.look_up(number, table, set(symbols_in(sp.Tuple(*outputs))) - set(inputs))
        writer.compute(outputs, [f"out[{k}]" for k in range(len(outputs))], assign)
        body = writer.declarations(), writer.lines, writer.operations
        self.routines.append(Routine(name, purpose, len(inputs), len(outputs), *body))

    def part(
        self, purpose: str, inputs: list[sp.Symbol], outputs: list[sp.Expr], assign: str = "="
    ) -> str:
        """A routine that the runtime calls back, written once however often it is asked for."""
        positions = {symbol: sp.Symbol(str(k)) for k, symbol in enumerate(inputs)}
        key = (assign, *(output.xreplace(positions) for output in outputs))
        if key not in self.parts:
            name = self.parts[key] = f"part_{len(self.parts)}"
            self.add(name, purpose, inputs, outputs, assign)
        return self.parts[key]


@dataclass
class _Writer:
    program: Program
    #: Where the inputs and the results of calls are.
    places: dict[sp.Symbol, str]
    results: dict[sp.Expr, sp.Symbol] = field(default_factory=dict)
    names: Names = field(default_factory=Names)
    spelling: dict[sp.Symbol, str] = field(default_factory=dict)
    scalars: list[str] = field(default_factory=list)
    arrays: list[str] = field(default_factory=list)
    pointers: dict[str, str] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    temporaries: Iterator[int] = field(default_factory=count)
    #: While a table's fallback is written: what is finite in the lanes that the table covers.
    known: str = "NULL"
    work: int = 0
    operations: int = 0

    def declarations(self) -> list[str]:
        lines = [f"cdef Lanes work[{self.work}]"] * bool(self.work)
        lines += [f"cdef double* {name} = {place}" for name, place in self.pointers.items()]
        for kind, names in (("Lanes", self.arrays), ("double", self.scalars)):
            lines += [
                f"cdef {kind} {line.rstrip(',')}" for line in textwrap.wrap(", ".join(names), 80)
            ]
        return lines

    def reserve(self, size: int) -> list[str]:
        self.work += size
        return [f"work[{k}]" for k in range(self.work - size, self.work)]

    def look_up(self, number: int, table: Table, wanted: set[sp.Basic]) -> None:
        used = [k for k, symbol in enumerate(table.symbols) if symbol in wanted]
        if not used:
            return
        span = slice(used[0], used[-1] + 1)
        functions = table.functions[span]
        places = self.reserve(len(functions))
        source = "(<Observations*>context).table" if table.values is None else f"table_{number}"
        if (pivot := self.places.get(table.pivot)) is None:
            (pivot,) = self.reserve(1)
            self.compute([table.pivot], [pivot])
        query = f"look_up({source}, {used[0]}, {len(functions)}, {pivot}, &{places[0]}, count)"
        start, results = len(self.lines), dict(self.results)
        self.known = places[0]
        self.compute(functions, places)
        self.known = "NULL"
        self.lines.append(query)
        if sp.Tuple(*functions).has(Moment, Mean):
            unknown = [f"fill({places[0]}, NAN, count)"] * sp.Tuple(*functions).has(Moment)
            fallback = [f"    {line}" for line in self.lines[start:]]
            self.lines[start:] = [*unknown, f"if not {query}:", *fallback]
            self.results = results
        self.places |= zip(table.symbols[span], places)

    def compute(self, formulas: Sequence[sp.Expr], places: list[str], assign: str = "=") -> None:
        lowered = [lower(formula) for formula in formulas]
        groups = defaultdict(list)
        for node in _runtime_calls(lowered):
            groups[node.measure if isinstance(node, Moment) else None].append(node)
        for measure, nodes in groups.items():
            if not (nodes := [node for node in nodes if node not in self.results]):
                continue
            if isinstance(nodes[0], Crossing):
                self.cross(nodes[0])
            else:
                self.average(nodes) if measure is None else self.integrate(nodes)
        self.loops(shared([formula.xreplace(self.results) for formula in lowered]), places, assign)

    def average(self, means: list[Mean]) -> None:
        inputs, columns = Hoisted("shared"), self.program.columns
        terms = [WEIGHT * inputs.out_of(mean.args[0], set(columns)) for mean in means]
        given = [WEIGHT, *columns, *inputs.values()]
        part = self.program.part("One row's share of the means over the data.", given, terms, "+=")
        self.call(f"average({part}, {len(inputs)}, {len(means)}", list(inputs), means, "average")

    def integrate(self, moments: list[Moment]) -> None:
        first, inputs = moments[0], Hoisted("shared")
        log_weight, *integrands = (
            inputs.out_of(lower(formula), {first.variable})
            for formula in (first.log_weight, *(moment.integrand for moment in moments))
        )
        given = [first.variable, *inputs.values()]
        weight = self.program.part("The log weight of a quadrature.", given, [log_weight])
        values = self.program.part("Its integrands.", given, integrands)
        head = f"quadrature({weight}, {values}, {len(inputs)}, {len(moments)}, {first.discrete}"
        self.call(f"{head}, {self.known}", [first.lower, first.upper, *inputs], moments, "integral")

    def cross(self, node: Crossing) -> None:
        z, inputs = node.variable, Hoisted("shared")
        both = [inputs.out_of(lower(f), {z}) for f in (node.residual, node.residual.diff(z))]
        part = self.program.part("A residual and its slope.", [z, *inputs.values()], both)
        self.program.primitives.add("crossing")
        self.call(f"crossing({part}, {len(inputs)}", list(inputs), [node], "zero")

    def call(self, head: str, inputs: list[sp.Expr], nodes: Sequence[sp.Expr], noun: str) -> None:
        given, out = self.reserve(len(inputs)), self.reserve(len(nodes))
        self.compute(inputs, given)
        self.lines.append(f"{head}, &{given[0]}, &{out[0]}, context, count)")
        for node, place in zip(nodes, out):
            self.results[node] = sp.Dummy(f"{noun}{next(self.temporaries)}", real=True)
            self.places[self.results[node]] = place

    def loops(self, formulas: list[sp.Expr], places: list[str], assign: str) -> None:
        statements, outputs = self.statements(formulas)
        loops: list[Loop] = [[]]
        cost, pending, last = 0, [], None
        late: set[sp.Symbol] = set()  # what waits for a costly function in the open loop
        for symbol, formula in statements:
            pending.append((symbol, formula))
            if late & symbols_in(formula):
                late.add(symbol)
            if primitive_name(formula):
                is_full = cost and _cost(formula) and cost + _cost(formula) > LOOP_COST
                if (is_full and not _shares_work(formula, last)) or symbol in late:
                    loops.append([])
                    cost, late = 0, set()
                if _cost(formula):
                    late.add(symbol)
                loops[-1] += pending
                cost, pending, last = cost + _cost(formula), [], formula
        if cost + sp.count_ops([outputs, pending]) > LOOP_COST:
            loops.append([])
        loops[-1] += [*pending, *zip(places, outputs)]
        loops = [part for loop in loops for part in _within_reach(loop)]
        reads = [set().union(*(symbols_in(formula) for _, formula in loop)) for loop in loops]
        for k, loop in enumerate(loops):
            self.lines += ["for i in range(padded(count)):"] * bool(loop)
            for target, formula in loop:
                self.statement(target, formula, assign, any(target in r for r in reads[k + 1 :]))

    def statement(self, target: sp.Symbol | str, formula: sp.Expr, assign: str, kept: bool) -> None:
        used = symbols_in(formula)
        for symbol, place in self.places.items():
            if symbol in used:
                self.pointers[self.names[symbol]] = place
                self.spelling[symbol] = f"{self.names[symbol]}[i]"
        if isinstance(target, str):
            left = f"{target}[i] {assign}"
        else:
            (self.arrays if kept else self.scalars).append(self.names[target])
            self.spelling[target] = self.names[target] + "[i]" * kept
            left = f"{self.spelling[target]} ="
        self.operations += sp.count_ops(formula)
        self.lines += [f"    {line}" for line in wrapped(left, cython(formula, self.spelling))]

    def statements(
        self, formulas: list[sp.Expr]
    ) -> tuple[list[tuple[sp.Symbol, sp.Expr]], list[sp.Expr]]:
        """Name each primitive and each common subexpression, and put them in working order."""
        calls: dict[sp.Expr, sp.Symbol] = {}

        def named(node: sp.Expr) -> sp.Symbol:
            if node not in calls:
                name, (argument,) = str(primitive_name(node)), node.args
                self.program.primitives.add(name)
                suffix = argument.name if argument.is_Symbol else next(self.temporaries)
                calls[node] = sp.Dummy(f"{name} {suffix}", real=True)
            return calls[node]

        @cache
        def with_names(node: sp.Basic) -> sp.Basic:
            arguments = tuple(map(with_names, node.args))
            node = node if arguments == node.args else node.func(*arguments)
            return named(node) if primitive_name(node) else node

        formulas = list(map(with_names, formulas))
        # cse orders by symbol, and dummies are numbered at random: plain names keep it repeatable.
        plain = {s: sp.Symbol(self.names[s]) for s in self.ordered(formulas, calls)}
        back = {name: symbol for symbol, name in plain.items()}
        fresh = (sp.Symbol(f"t {next(self.temporaries)}") for _ in count())
        common, reduced = sp.cse([f.xreplace(plain) for f in [*calls, *formulas]], fresh)
        # A truth value kept in a double would stop the loop from vectorising.
        tests: dict[sp.Symbol, sp.Basic] = {}
        for symbol, formula in common:
            if not isinstance(formula, sp.Expr):
                tests[symbol] = formula.xreplace(tests)
        common = [(s, f.xreplace(tests)) for s, f in common if s not in tests]
        reduced = [formula.xreplace(tests).xreplace(back) for formula in reduced]
        definitions = dict(zip(calls.values(), reduced))
        definitions |= {symbol: formula.xreplace(back) for symbol, formula in common}

        order: dict[sp.Symbol, sp.Expr] = {}

        def define(symbol: sp.Symbol) -> None:
            if symbol in definitions and symbol not in order:
                for needed in sorted(symbols_in(definitions[symbol]), key=self.names.__getitem__):
                    define(needed)
                order[symbol] = definitions[symbol]

        def is_ready(symbol: sp.Symbol) -> bool:
            needs = (symbols_in(definitions[symbol]) & definitions.keys()) - order.keys()
            return all(need not in calls.values() and is_ready(need) for need in needs)

        divisions = [calls[node] for node in calls if not _cost(node)]
        for node in filter(_cost, calls):
            for sibling in sorted(calls, key=lambda other: other != node):
                if sibling == node or _shares_work(node, sibling):
                    define(calls[sibling])
            # The divider works beside the multipliers, so each loop takes a share of its work.
            for symbol in islice((s for s in divisions if s not in order and is_ready(s)), 2):
                define(symbol)
        for symbol in divisions:
            define(symbol)
        for symbol, _ in common:
            define(symbol)
        return list(order.items()), reduced[len(calls) :]

    def ordered(self, formulas: list[sp.Expr], calls: dict[sp.Expr, sp.Symbol]) -> list[sp.Symbol]:
        symbols = symbols_in(sp.Tuple(*formulas, *calls))
        return [symbol for symbol in [*self.places, *calls.values()] if symbol in symbols]


def _within_reach(loop: Loop) -> Iterator[Loop]:
    """The loop in parts that touch few arrays. A compiler checks each pair of them for overlap."""
    part: Loop = []
    touched: set[object] = set()
    for target, formula in loop:
        own = {target, *symbols_in(formula)}
        if part and len(touched | own) > _MOST_ARRAYS:
            yield part
            part, touched = [], set()
        part.append((target, formula))
        touched |= own
    yield part


def _cost(node: sp.Expr) -> int:
    return PRIMITIVES[str(primitive_name(node))].cost


def _shares_work(first: sp.Expr, second: sp.Expr | None) -> bool:
    """Special functions of one argument share most of their work, if they are in one loop."""
    if second is None:
        return False
    modules = {PRIMITIVES[str(primitive_name(node))].module for node in (first, second)}
    return first.args == second.args and modules == {PRIMITIVES["trigamma"].module}


def _runtime_calls(formulas: list[sp.Expr]) -> list[sp.Expr]:
    """The outermost means and integrals."""
    seen: dict[sp.Expr, bool] = {}

    def visit(node: sp.Expr) -> None:
        if node not in seen:
            seen[node] = isinstance(node, Moment | Mean)
            for argument in () if seen[node] else node.args:
                visit(argument)

    for formula in formulas:
        visit(formula)
    return [node for node, is_call in seen.items() if is_call]
