"""Compares llama.cpp's CUDA back end, on Softwarp, with its CPU back end, on SmolLM2-135M in Q4_K.

    python tests/clients/llama.py PREFIX FOLDER

PREFIX holds bin/llama-bench and the rest of a CUDA build. The model is downloaded and converted into FOLDER, once.
`softwarp` must be on the path.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TEXT = Path("/usr/share/common-licenses/Apache-2.0")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Q4_K needs rows that are multiples of 256, so the model is widened with zeros, which leaves its function as it is.
WIDER = {576: 768, 192: 256}
HEAD = 64
TENSORS = {"embed_tokens": "token_embd", "norm": "output_norm"}
LAYER_TENSORS = {
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def convert(path):
    import gguf
    import ml_dtypes  # noqa: F401  (gives numpy the weights' bfloat16)
    import numpy as np
    from huggingface_hub import snapshot_download
    from safetensors.numpy import load_file

    files = ["config.json", "model.safetensors", "vocab.json", "merges.txt"]
    source = Path(snapshot_download(MODEL, allow_patterns=files))
    config = json.loads((source / "config.json").read_text())
    width = WIDER[config["hidden_size"]]
    dilution = config["hidden_size"] / width  # of a mean of squares
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(width // HEAD)
    writer.add_head_count_kv(WIDER[config["num_key_value_heads"] * HEAD] // HEAD)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"] * dilution)
    writer.add_rope_freq_base(config["rope_theta"])
    vocabulary = json.loads((source / "vocab.json").read_text())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_merges((source / "merges.txt").read_text().splitlines()[1:])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])

    names = dict(TENSORS)
    for layer in range(config["num_hidden_layers"]):
        names |= {f"layers.{layer}.{old}": f"blk.{layer}.{new}" for old, new in LAYER_TENSORS.items()}
    for key, stored in load_file(source / "model.safetensors").items():
        name = names[key.removeprefix("model.").removesuffix(".weight")]
        tensor = np.pad(stored.astype(np.float32), [(0, WIDER.get(size, size) - size) for size in stored.shape])
        if name.endswith("norm"):
            tensor *= dilution**0.5
        if name.endswith(("attn_q", "attn_k")):
            # llama.cpp rotates neighbours, where the original pairs a head's two halves.
            tensor = tensor.reshape(-1, 2, HEAD // 2, width).swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(f"{name}.weight", tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def run(*command, **variables):
    """Returns the command's output, its messages, and how long it took."""

    def processor_time():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used = time.monotonic(), processor_time()
    result = subprocess.run(
        map(str, command),
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
    )
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr[-3000:]}")
    return result.stdout, result.stderr, f"{time.monotonic() - start:.1f} s ({processor_time() - used:.1f} s of CPU)"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cpu-bench", type=Path, metavar="PROGRAM", help="a llama-bench built for this processor")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    tools, model = options.prefix / "bin", options.folder / "smollm2-q4_k.gguf"
    options.folder.mkdir(parents=True, exist_ok=True)
    cache = tempfile.TemporaryDirectory()

    def llama(tool, *arguments):
        # The CPU back end runs under Softwarp too, since this build cannot load without a libcuda.
        return run(
            "softwarp", "run", "--threads", options.threads, "--", tools / tool, *arguments, XDG_CACHE_HOME=cache.name
        )

    if not model.exists():
        with tempfile.NamedTemporaryFile(dir=options.folder) as whole:
            convert(whole.name)
            llama("llama-quantize", whole.name, model, "Q4_K_M")

    perplexities = []
    for name, placement in [("Softwarp", ["-ngl", 99]), ("CPU", ["-ngl", 0, "-dev", "none"])]:
        common = ["-m", model, "-t", options.threads, *placement]
        prompt = ["-p", "The capital of France is", "--temp", 0, "--no-warmup", "-no-cnv", "-c", 256, "-fit", "off"]
        for state in ["cold", "warm"]:
            print(
                f"{name}: first token, {state} cache: {llama('llama-completion', *common, *prompt, '-n', 1)[2]}",
                flush=True,
            )
        text, log, took = llama("llama-completion", *common, *prompt, "-n", 16)
        print(f"{name}: {re.search('offloaded .* layers', log)[0]}; wrote {text.strip()!r} in {took}", flush=True)
        scoring = ["-f", TEXT, "-c", 256, "-b", 256, "--no-warmup"]
        text, log, took = llama("llama-perplexity", *common, *scoring)
        perplexities.append(float(re.search(r"PPL = ([\d.]+)", text + log)[1]))
        print(f"{name}: perplexity {perplexities[-1]} in {took}", flush=True)
        if name == "Softwarp":
            text, log, took = llama("llama-perplexity", *common, *scoring, "-fa", "off")
            perplexities.append(float(re.search(r"PPL = ([\d.]+)", text + log)[1]))
            print(f"{name}: perplexity {perplexities[-1]} with -fa off", flush=True)
        for task, sizes in [("prompt", ["-p", 128, "-n", 0]), ("generation", ["-p", 0, "-n", 32])]:
            program = options.cpu_bench.resolve() if name == "CPU" and options.cpu_bench else "llama-bench"
            text, _, took = llama(program, *common, *sizes, "-r", 3, "-o", "json")
            print(
                f"{name}: {task} at {max(json.loads(text)[0]['samples_ts']):.1f} tokens a second, best of 3, in {took}",
                flush=True,
            )
    difference = max(perplexities) / min(perplexities) - 1
    print(f"The perplexities differ by {difference:.2%}")
    return int(not difference < 0.01)


if __name__ == "__main__":
    sys.exit(main())
