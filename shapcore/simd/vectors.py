"""The numba type of a SIMD vector, and decorators that lower vector functions to LLVM IR.

numba vectorizes plain loops, but stores intermediate results in memory and checks for aliasing at
the start of each loop. These vectors are LLVM vectors, which stay in registers on any CPU. Each
vector function has a Python body, which operates on NumPy arrays, and a lowering.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

type Vector = Any
type Decorator = Callable[[Any], Any]


class VectorType(types.Type):
    """The type of a vector with `width` lanes of the numba type `element`."""

    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Vector({element}, {width})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        element = manager.lookup(vector_type.element).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element, vector_type.width))


def find_widest_type(*argument_types: Any) -> VectorType | None:
    """Return the vector type of highest precision among `argument_types`, if there is one."""
    candidates = [candidate for candidate in argument_types if isinstance(candidate, VectorType)]
    return max(candidates, key=lambda candidate: candidate.element.bitwidth, default=None)


class IntrinsicCall(NamedTuple):
    """A call that is being lowered. Its methods emit instructions and return the result."""

    context: Any
    builder: Any
    signature: Any
    values: Any

    def convert_argument(self, position: int, target: VectorType) -> Any:
        """Convert an argument to `target`: broadcast a scalar, or extend a float32 vector."""
        value, source = self.values[position], self.signature.args[position]
        llvm_type, int32 = self.context.get_value_type(target), cgutils.int32_t
        if isinstance(source, VectorType):
            return value if source == target else self.builder.fpext(value, llvm_type)
        scalar = self.context.cast(self.builder, value, source, target.element)
        first = self.builder.insert_element(llvm_type(ir.Undefined), scalar, int32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(int32, target.width)(None))

    def convert_operands(self, first: int = 0) -> list[Any]:
        """Convert the arguments from position `first` on to their common vector type."""
        target = find_widest_type(*self.signature.args)
        assert target is not None
        return [
            self.convert_argument(position, target) for position in range(first, len(self.values))
        ]

    def emit_pointer(self, index: list[Any], target: VectorType) -> Any:
        """Return a pointer to a vector at `index` of argument 0. NUMBA_BOUNDSCHECK=1 checks it."""
        context, builder, array_type = self.context, self.builder, self.signature.args[0]
        array = context.make_array(array_type)(context, builder, self.values[0])
        pointer = cgutils.get_item_pointer(
            context, builder, array_type, array, index, boundscheck=context.enable_boundscheck
        )
        return builder.bitcast(pointer, context.get_value_type(target).as_pointer())


def register_lowering(
    infer_type: Callable[..., Any], emit: Callable[[IntrinsicCall], Any]
) -> Decorator:
    """Lower a function with `emit`. `infer_type` maps its argument types to its return type."""

    def register(function: Any) -> Any:
        type_callable(function)(lambda context: infer_type)
        lower_builtin(function, types.VarArg(types.Any))(lambda *call: emit(IntrinsicCall(*call)))
        return function

    return register


def register_elementwise(emit: Callable[..., Any], return_type: Any = None) -> Decorator:
    """Lower a function as `emit(builder, *vectors)`. It returns a vector, or `return_type`."""

    def infer_type(a: Any, b: Any = None) -> Any:
        vector_type = find_widest_type(a, b)
        return None if vector_type is None else return_type or vector_type

    def emit_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *IntrinsicCall(context, builder, signature, values).convert_operands())

    def register(function: Any) -> Any:
        type_callable(function)(lambda context: infer_type)
        # Operators have other lowerings, so these signatures must match only vectors.
        lower_builtin(function, VectorType, types.VarArg(types.Any))(emit_call)
        lower_builtin(function, types.Number, VectorType)(emit_call)
        return function

    return register


def _register_instruction(name: str) -> Decorator:
    return register_elementwise(
        lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))
    )


_register_instruction("fadd")(operator.add)
_register_instruction("fadd")(operator.iadd)
_register_instruction("fsub")(operator.sub)
_register_instruction("fmul")(operator.mul)
_register_instruction("fdiv")(operator.truediv)
