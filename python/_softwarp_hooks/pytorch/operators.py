"""What is particular to each operator. Names are without namespace or overload, and `add` covers `add_`."""

import enum

from torch import FunctionSchema


class Trait(enum.IntFlag):
    """As in native/call.hpp."""

    WIDENS = 1  # computes 16-bit floats in 32 bits
    NEEDS_FLOATS = 2  # CUDA has no kernel for integers
    TAKES_LISTS = 4  # of tensors that may be on different devices
    WRITES_PART = 8  # of its output, whose other elements stay unwritten


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The other namespaces with CUDA kernels hold collectives, which process groups carry out.
NAMESPACES = ("aten::", "quantized::", "quantization::", "fsdp::")

# PyTorch's own CUDA code serves these, with the runtime's calls and other operators alone. So it does views.
_NATIVE = _names("""
    empty empty_strided resize set record_stream is_set_to is_pinned _pin_memory _efficientzerotensor
    _use_cudnn_ctc_loss _use_miopen_ctc_loss _fused_sdp_choice
    _scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_backward
    _scaled_dot_product_efficient_attention _scaled_dot_product_efficient_attention_backward
""")

# The same, for sparse, nested and quantised tensors.
_NATIVE_IN_OTHER_LAYOUTS = _names("""
    copy copy_sparse_to_sparse _to_copy empty_like zero normal native_dropout is_same_size
    _coalesced is_coalesced _dimI _dimV _nnz dense_dim sparse_dim resize_as_sparse sparse_resize sparse_resize_and_clear
    _sparse_coo_tensor_with_dims _sparse_coo_tensor_with_dims_and_tensors
    _nested_tensor_size _nested_tensor_strides _nested_tensor_storage_offsets
    _scaled_dot_product_cudnn_attention _scaled_dot_product_cudnn_attention_backward
    _empty_affine_quantized _empty_per_channel_affine_quantized empty_quantized
    qscheme q_scale q_zero_point q_per_channel_axis q_per_channel_scales q_per_channel_zero_points
""")

# Composites that reach a device's kernels without the dispatcher.
COMPOSITES = ("aten::copy_", "aten::mode.values", "aten::ldexp.Tensor", "aten::ldexp_", "aten::ldexp.out")

_PRODUCTS = _names("mm bmm addmm baddbmm addbmm _addmm_activation addmv _convolution convolution_backward")

# The CPU lacks these in 16 bits, or a GPU's results agree better with the widened ones. Products are far faster so.
_WIDENED = _PRODUCTS | _names("""
    _fft_c2c _fft_c2r _fft_r2c _softmax _log_softmax nll_loss_forward nll_loss2d_forward
    multi_margin_loss multi_margin_loss_backward multilabel_margin_loss_forward multilabel_margin_loss_backward
    avg_pool2d_backward avg_pool3d avg_pool3d_backward _adaptive_avg_pool3d adaptive_avg_pool3d
    grid_sampler_2d grid_sampler_3d upsample_linear1d upsample_bicubic2d upsample_trilinear3d
    _upsample_bilinear2d_aa _upsample_bilinear2d_aa_backward _upsample_bicubic2d_aa _upsample_bicubic2d_aa_backward
    _embedding_bag _embedding_bag_forward_only _embedding_bag_dense_backward embedding_dense_backward
    glu_backward logit logit_backward polygamma prod rsqrt trace rrelu_with_noise
    sparse_sampled_addmm special_entr special_i0e special_xlog1py xlogy
""")

_FLOATS_ONLY = _PRODUCTS | _names("dot vdot avg_pool2d avg_pool3d max_pool2d_with_indices max_pool3d_with_indices")

_PARTIAL_WRITERS = ("index", "_index", "scatter", "masked", "put", "embedding_renorm")

# The arguments that may be CPU tensors, besides scalars.
_HOST_ARGUMENTS = {
    "index": ("indices",),
    "_index_put_impl": ("indices",),
    "bernoulli": ("p",),
    "_ctc_loss": ("targets", "input_lengths", "target_lengths"),
    "_ctc_loss_backward": ("targets", "input_lengths", "target_lengths"),
    "_nested_from_padded": ("cpu_nested_shape_example",),
    **dict.fromkeys(("_fused_adam", "_fused_adamw", "_fused_adagrad", "_fused_sgd"), ("lr",)),
}

# A GPU leaves these to cuSOLVER and cuFFT, so they run on the host even where ATen's own kernels can run.
_LIBRARY_PREFIXES = ("linalg_", "_linalg_", "_fft_", "cholesky", "_cholesky", "geqrf", "ormqr", "triangular_solve")


def _family(schema: FunctionSchema) -> str:
    return str(schema.name.partition("::")[2].removesuffix("_"))


def is_native(schema: FunctionSchema, is_strided: bool = True) -> bool:
    is_view = any(result.alias_info and not result.alias_info.is_write for result in schema.returns)
    family = _family(schema)
    return is_view or family in _NATIVE or (not is_strided and family in _NATIVE_IN_OTHER_LAYOUTS)


def needs_library(schema: FunctionSchema) -> bool:
    return _family(schema).startswith(_LIBRARY_PREFIXES)


def traits(schema: FunctionSchema) -> int:
    family = _family(schema)
    holds = {
        Trait.WIDENS: family in _WIDENED,
        Trait.NEEDS_FLOATS: family in _FLOATS_ONLY,
        Trait.TAKES_LISTS: family.startswith("_foreach_"),
        Trait.WRITES_PART: family.startswith(_PARTIAL_WRITERS) and schema.name.endswith("_"),
    }
    return sum(trait for trait, is_so in holds.items() if is_so)


def host_arguments(schema: FunctionSchema) -> int:
    """A bit for each."""
    names = _HOST_ARGUMENTS.get(_family(schema), ())
    return sum(1 << place for place, argument in enumerate(schema.arguments) if argument.name in names) if names else 0
