"""PyTorch's stock wheel on "cuda": the operators that run on the host."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def with_gradients(function, arguments, device):
    arguments = tree_map_only(torch.Tensor, lambda t: t.to(device, copy=True), arguments)
    inputs = [
        t.requires_grad_() for t in tree_leaves(arguments) if isinstance(t, torch.Tensor) and t.is_floating_point()
    ]
    outputs = tree_leaves(function(*arguments))
    assert all(output.device.type == device for output in outputs)
    loss = sum(output.float().sin().sum() for output in outputs)
    return [t.cpu() for t in (*outputs, *torch.autograd.grad(loss, inputs))]


def assert_as_on_cpu(function, *arguments, tolerance=1e-4):
    on_cuda, on_cpu = (with_gradients(function, arguments, device) for device in ("cuda", "cpu"))
    assert_close(on_cuda, on_cpu, atol=tolerance, rtol=tolerance)


def transformer(dropout=0.0):
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout, batch_first=True)
    return nn.Sequential(nn.Embedding(11, 16), layer, nn.Linear(16, 11))


def step(model, optimizer, tokens):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    loss.backward()
    optimizer.step()
    return loss.detach()


@pytest.mark.parametrize("kind", ["foreach", "fused"])
def test_training_follows_the_cpu(kind):
    model, tokens = transformer(), torch.randint(11, (4, 6))
    losses = {}
    for device in ("cuda", "cpu"):
        own = copy.deepcopy(model).to(device)
        optimizer = torch.optim.AdamW(own.parameters(), 1e-2, **{kind: True})
        losses[device] = [step(own, optimizer, tokens.to(device)).item() for _ in range(5)]
    assert losses["cuda"] == pytest.approx(losses["cpu"], rel=1e-3)
    assert losses["cuda"][-1] < losses["cuda"][0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast(dtype):
    model, tokens = transformer(0.1).cuda(), torch.randint(11, (4, 6), device="cuda")
    optimizer, scaler = torch.optim.AdamW(model.parameters(), 1e-2, fused=True), torch.amp.GradScaler()
    losses = []
    for _ in range(20):
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype):
            logits = model(tokens)
            losses.append(F.cross_entropy(logits.flatten(0, 1), tokens.flatten()))
            assert (logits.dtype, logits.softmax(-1).dtype) == (dtype, torch.float32)
        scaler.scale(losses[-1]).backward()
        scaler.step(optimizer)
        scaler.update()
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("case", ["plain", "causal", "bias", "groups", "narrow values"])
@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_attention(backend, case):
    unsupported = {"FLASH_ATTENTION": ("bias", "narrow values"), "EFFICIENT_ATTENTION": ("groups",)}
    backend = getattr(SDPBackend, "MATH" if case in unsupported.get(backend, ()) else backend)
    heads = 2 if case == "groups" else 4
    shapes = [(2, 4, 8, 16), (2, heads, 8, 16), (2, heads, 8, 8 if case == "narrow values" else 16)]
    operands = [torch.randn(shape).half() for shape in shapes]
    if case == "bias" and backend == SDPBackend.EFFICIENT_ATTENTION:
        operands.append(torch.randn(2, 1, 8, 8).half())

    def attend(*operands):
        with sdpa_kernel(backend if operands[0].is_cuda else SDPBackend.MATH):
            return F.scaled_dot_product_attention(*operands, is_causal=case == "causal", enable_gqa=case == "groups")

    assert_as_on_cpu(attend, *operands, tolerance=5e-3)


def test_attention_drops_the_same_weights_in_both_passes():
    query, key = torch.randn(2, 1, 2, 8, 8, device="cuda")
    value = torch.eye(8, device="cuda").repeat(1, 2, 1, 1).requires_grad_()
    weights = F.scaled_dot_product_attention(query, key, value, dropout_p=0.5)
    weights.backward(value.detach())
    assert 0.3 < (weights == 0).float().mean() < 0.7
    assert_close(value.grad, weights.mT)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_attention_over_sequences_of_several_lengths(dtype):
    def attend(*parts):
        if not parts[0].is_cuda:
            return [F.scaled_dot_product_attention(*[part.transpose(0, 1)[None]] * 3)[0] for part in parts]
        nested = torch.nested.as_nested_tensor(list(parts), layout=torch.jagged).transpose(1, 2)
        return list(F.scaled_dot_product_attention(nested, nested, nested).unbind())

    assert_as_on_cpu(attend, torch.randn(3, 2, 8).to(dtype), torch.randn(5, 2, 8).to(dtype), tolerance=1e-2)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.LSTM(3, 4, 2), (5, 2, 3)),
        (lambda: nn.GRU(3, 4, bidirectional=True), (5, 2, 3)),
        (lambda: nn.RMSNorm(3), (5, 2, 3)),
        (lambda: nn.Sequential(nn.Conv2d(2, 4, 3, groups=2), nn.BatchNorm2d(4), nn.MaxPool2d(2)), (3, 2, 6, 6)),
    ],
)
def test_modules(make, shape):
    module = make()
    torch.backends.cudnn.enabled = True

    def call(parameters, data):
        return torch.func.functional_call(copy.deepcopy(module).to(data.device), parameters, data)

    assert_as_on_cpu(call, {name: value.detach() for name, value in module.named_parameters()}, torch.randn(shape))


def test_the_steps_of_synchronised_batch_norm():
    data, grad = torch.randn(2, 6, 3, 4, device="cuda")
    weight, bias, running_mean, running_variance = torch.rand(4, 3, device="cuda")
    expected_running = running_mean.clone(), running_variance.clone()
    inputs = [tensor.requires_grad_() for tensor in (data.clone(), weight.clone(), bias.clone())]
    expected = F.batch_norm(inputs[0], *expected_running, *inputs[1:], training=True)

    parts = [
        torch.stack(each) for each in zip(*(torch.batch_norm_stats(x, 1e-5) for x in data.split([2, 4])), strict=True)
    ]
    counts = torch.tensor([8.0, 16.0], device="cuda")
    saved = torch.batch_norm_gather_stats_with_counts(data, *parts, running_mean, running_variance, 0.1, 1e-5, counts)
    assert_close(torch.batch_norm_elemt(data, weight, bias, *saved, 1e-5), expected)
    assert_close((running_mean, running_variance), expected_running)
    *sums, grad_weight, grad_bias = torch.batch_norm_backward_reduce(grad, data, *saved, weight, True, True, True)
    grad_data = torch.batch_norm_backward_elemt(grad, data, *saved, weight, *sums, counts.int())
    assert_close((grad_data, grad_weight, grad_bias), torch.autograd.grad(expected, inputs, grad))


def test_what_only_cuda_has():
    matrix = torch.randn(2, 4, 3, device="cuda") + 4 * torch.eye(4, 3, device="cuda")
    permutation, lower, upper = torch.linalg.lu(matrix, pivot=False)
    assert permutation.numel() == 0
    assert_close(lower @ upper, matrix)
    assert torch.histc(torch.tensor([1, 2, 2, 4], device="cuda"), 4).tolist() == [1, 2, 0, 1]
    large = torch.full((1, 4), 300.0, dtype=torch.half, device="cuda")
    assert torch.mm(large, large.T, out_dtype=torch.float).item() == 360000


def test_results_resize_and_share_their_arguments():
    data, out = torch.arange(6.0, device="cuda"), torch.empty(0, device="cuda")
    view = out.view(-1)
    assert torch.add(data, 1, out=out) is out
    assert out.tolist() == [1, 2, 3, 4, 5, 6]
    assert view.untyped_storage().data_ptr() == out.data_ptr()
    data[1::2].mul_(data[:1] + 2)
    assert data.tolist() == [0, 2, 2, 6, 4, 10]
    lazy = data._lazy_clone().zero_()
    assert (lazy.sum(), data.sum()) == (0, 24)
    with pytest.raises(RuntimeError, match="single memory location"):
        data[1:].add_(data[:-1])


def test_memory_is_counted_and_given_back():
    data = torch.ones(1 << 18, device="cuda")
    before = torch.cuda.memory_allocated()
    result = data + data
    assert torch.cuda.memory_allocated() == before + result.nbytes
    del result
    assert torch.cuda.memory_allocated() == before


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x + x.cpu(), "same device"),
        (lambda x: nn.Linear(2, 2)(x), "same device"),
        (lambda x: nn.Embedding(2, 2).cuda()(torch.tensor([1])), "same device"),
        (lambda x: x.cpu()[x[0].long()], "same device"),
        (lambda x: torch._foreach_add([x], [x.cpu()]), "same device"),
        (lambda x: x.to_sparse() @ x.cpu(), "same device"),
        (lambda x: x.half() @ x, "dtype"),
        (lambda x: x.long() @ x.long(), "not implemented for 'Long'"),
        (lambda x: F.layer_norm(x.half(), [2], x[0]), "expected"),
        (lambda x: F.group_norm(x.half(), 1, x[0], x[0]), "expected"),
        (lambda x: torch.fft.fft(x.half(), 3), "powers of two"),
        (lambda x: x.normal_(generator=torch.Generator()), "generator"),
        (lambda x: torch.cudnn_grid_sampler(x, x), "aten::cudnn_grid_sampler"),
    ],
)
def test_what_a_gpu_refuses_raises(mistake, message):
    with pytest.raises(RuntimeError, match=message):
        mistake(torch.ones(2, 2, device="cuda"))


def test_what_may_stay_on_the_cpu():
    data = torch.arange(3.0, device="cuda")
    assert (data * torch.tensor(2.0))[torch.tensor([2, 1])].tolist() == [4, 2]
    assert [each.device.type for each in torch._foreach_neg([data, data.cpu()])] == ["cuda", "cpu"]


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_tensors(layout):
    dense = torch.randn(4, 4, device="cuda").relu()
    sparse = dense.to_sparse(layout=layout)
    assert sparse.is_cuda
    assert_close(sparse @ dense, dense @ dense)
    assert_close(sparse.add_(dense.T.to_sparse(layout=layout)).neg_().to_dense(), -dense - dense.T)


def test_sparse_gradients():
    def train(device):
        table = nn.Embedding.from_pretrained(torch.ones(5, 2), freeze=False, sparse=True).to(device)
        table(torch.tensor([1, 3, 1], device=device)).sum().backward()
        torch.optim.SparseAdam(table.parameters(), 0.5).step()
        return table.weight.cpu()

    assert_close(train("cuda"), train("cpu"))


def test_nested_and_quantised_tensors():
    nested = torch.nested.nested_tensor([torch.ones(1, 2), torch.ones(2, 2)], device="cuda")
    assert (nested * 3).to_padded_tensor(-1).tolist() == [[[3, 3], [-1, -1]], [[3, 3], [3, 3]]]
    quantised = torch.quantize_per_tensor(torch.tensor([[-1, 0.26], [2, 3]], device="cuda"), 0.25, 0, torch.qint8)
    assert quantised.is_cuda
    assert quantised.relu().dequantize().tolist() == [[0, 0.25], [2, 3]]
    assert quantised.t().int_repr().tolist() == [[-4, 8], [1, 12]]


def test_random_state():
    def draw():
        return F.dropout(torch.randn(64, device="cuda")), torch.randperm(64, device="cuda")

    cpu_state, state = torch.get_rng_state(), torch.cuda.get_rng_state()
    first, second = draw(), draw()
    assert not any(map(torch.equal, first, second))
    assert torch.equal(torch.get_rng_state(), cpu_state)
    torch.cuda.set_rng_state(state)
    assert_close(draw(), first)
    own = torch.Generator("cuda").manual_seed(0)
    assert_close(
        torch.rand(4, device="cuda", generator=own), torch.rand(4, device="cuda", generator=own.manual_seed(0))
    )
    assert_close(draw(), second)


def test_streams_and_pinned_memory():
    host, side = torch.ones(4).pin_memory(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        torch.cuda._sleep(50_000_000)
        doubled = host.to("cuda", non_blocking=True) * 2
        host.copy_(doubled, non_blocking=True)
    torch.cuda.current_stream().wait_stream(side)
    assert doubled.sum().item() == host.sum().item() == 8


def test_a_loader_with_workers():
    torch.cuda.init()
    batches = torch.utils.data.DataLoader(torch.arange(8.0), 4, num_workers=1, pin_memory=True)
    assert [batch.cuda(non_blocking=True).sum().item() for batch in batches] == [6, 22]


def test_torchscript():
    script = torch.jit.CompilationUnit("def f(x, y):\n    return x.sin() * y + x.max(0)[0]\n")
    assert_as_on_cpu(script.f, torch.randn(3, 2), torch.randn(2))


def test_a_program_may_override_an_operator():
    data = torch.ones(1, device="cuda")
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("neg", lambda x: x * 5, "CUDA")
        assert data.neg().item() == 5
    assert data.neg().item() == -1


def test_a_captured_training_step():
    model, tokens = transformer().cuda(), torch.randint(11, (4, 6), device="cuda")
    eager = copy.deepcopy(model)
    optimizers = [torch.optim.Adam(each.parameters(), 1e-2, capturable=True) for each in (model, eager)]
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        step(model, optimizers[0], tokens)
    step(eager, optimizers[1], tokens)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        loss = step(model, optimizers[0], tokens)
    for _ in range(3):
        tokens.random_(11)
        graph.replay()
        assert_close(loss, step(eager, optimizers[1], tokens))


def test_a_graph_draws_anew_and_reports_its_errors():
    data, index, graph = torch.ones(64, device="cuda"), torch.tensor([3], device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dropped, picked = F.dropout(data), data[index // index * index]

    def replay():
        graph.replay()
        return dropped.clone()

    torch.manual_seed(1)
    first, second = replay(), replay()
    torch.manual_seed(1)
    assert torch.equal(first, replay())
    assert not torch.equal(first, second)
    assert picked.item() == 1
    index.fill_(64)
    graph.replay()
    with pytest.raises(RuntimeError, match="aten::index failed in a CUDA graph: index 64 is out of bounds"):
        picked.item()


def test_the_profiler_records_operators():
    with torch.profiler.profile() as profile:
        torch.ones(2, device="cuda").sin()
    assert "aten::sin" in {event.name for event in profile.events()}


def test_two_devices_and_a_capture_that_must_fail(python):
    script = """
        import pytest, torch
        first = torch.arange(4.0, device="cuda:0").view(2, 2)
        second = first.T.to("cuda:1", torch.half) + torch.ones(2, device="cuda:1")
        assert (second.device.index, second.tolist()) == (1, [[1, 3], [2, 4]])
        assert torch.cuda.memory_allocated(1) > 0
        with pytest.raises(RuntimeError, match="cuda:0 and cuda:1"):
            first + second
        with pytest.raises(RuntimeError, match="captur"), torch.cuda.graph(torch.cuda.CUDAGraph()):
            first.nonzero()
    """
    result = python(script, SOFTWARP_DEVICES="2")
    assert result.returncode == 0, result.stderr
