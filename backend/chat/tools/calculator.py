"""Arithmetic by walking the syntax tree, so nothing but arithmetic can run."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from backend.errors import ParlourError

MOST_BITS = 10_000
MOST_CHARACTERS = 1_000
OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FROM_MATH = "sqrt exp log log2 log10 sin cos tan asin acos atan floor ceil radians degrees"
FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(math, name) for name in FROM_MATH.split()}
FUNCTIONS |= {"abs": abs, "min": min, "max": max, "ln": math.log}
FUNCTIONS["round"] = lambda value, digits=0: round(float(value), digits)
CONSTANTS = {"pi": math.pi, "e": math.e}
SPELLINGS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-"})


def evaluate(node: ast.AST) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.Name(id=name) if name in CONSTANTS:
            return CONSTANTS[name]
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in OPERATORS:
            return OPERATORS[type(sign)](evaluate(operand))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in OPERATORS:
            one, other = evaluate(left), evaluate(right)
            if (
                isinstance(sign, ast.Pow)
                and abs(one) > 1
                and other * math.log2(abs(one)) > MOST_BITS
            ):
                raise OverflowError("the result is too large")
            return OPERATORS[type(sign)](one, other)
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
            return FUNCTIONS[name](*map(evaluate, arguments))
    raise ValueError(f"“{ast.unparse(node)}” is not arithmetic")


def calculate(expression: str) -> str:
    try:
        if len(expression) > MOST_CHARACTERS:
            raise ValueError("it is too long")
        result = evaluate(ast.parse(expression.strip().translate(SPELLINGS), mode="eval").body)
        return str(result) if isinstance(result, int) else f"{result:.15g}"
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise ParlourError(f"That cannot be calculated: {error}.") from None
