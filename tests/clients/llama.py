"""Compares llama.cpp's CUDA back end, on Softwarp, with its CPU back end, on GPT-2 in Q4_K.

    python tests/clients/llama.py PREFIX FOLDER

PREFIX holds bin/llama-bench and the rest of a CUDA build. The model is downloaded and converted into FOLDER, once.
GPT-2's rows are all multiples of 256, as Q4_K needs. `softwarp` must be on the path.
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
TENSORS = {"wte": "token_embd", "wpe": "position_embd", "ln_f": "output_norm"}
LAYER_TENSORS = {
    "ln_1": "attn_norm",
    "attn.c_attn": "attn_qkv",
    "attn.c_proj": "attn_output",
    "ln_2": "ffn_norm",
    "mlp.c_fc": "ffn_up",
    "mlp.c_proj": "ffn_down",
}


def convert(path):
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.numpy import load_file

    files = ["config.json", "model.safetensors", "vocab.json", "merges.txt"]
    source = Path(snapshot_download("openai-community/gpt2", allow_patterns=files))
    config = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    vocabulary = json.loads((source / "vocab.json").read_text())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_merges((source / "merges.txt").read_text().splitlines()[1:])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])

    names = dict(TENSORS)
    for layer in range(config["n_layer"]):
        names |= {f"h.{layer}.{old}": f"blk.{layer}.{new}" for old, new in LAYER_TENSORS.items()}
    for name, tensor in load_file(source / "model.safetensors").items():
        stem, kind = name.rsplit(".", 1)
        if stem in names:
            # The layers' matrices are stored with inputs as rows.
            writer.add_tensor(f"{names[stem]}.{kind}", tensor.T.copy() if stem.startswith("h.") else tensor)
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
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    tools, model = options.prefix / "bin", options.folder / "gpt2-q4_k.gguf"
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
        text, log, took = llama(
            "llama-perplexity", *common, "-f", TEXT, "-c", 256, "-b", 256, "--chunks", 2, "--no-warmup"
        )
        perplexities.append(float(re.search(r"PPL = ([\d.]+)", text + log)[1]))
        print(f"{name}: perplexity {perplexities[-1]} in {took}", flush=True)
        for task, sizes in [("prompt", ["-p", 128, "-n", 0]), ("generation", ["-p", 0, "-n", 32])]:
            text, _, took = llama("llama-bench", *common, *sizes, "-r", 3, "-o", "json")
            print(
                f"{name}: {task} at {max(json.loads(text)[0]['samples_ts']):.1f} tokens a second, best of 3, in {took}",
                flush=True,
            )
    difference = abs(perplexities[0] / perplexities[1] - 1)
    print(f"The perplexities differ by {difference:.2%}")
    return int(not difference < 0.01)


if __name__ == "__main__":
    sys.exit(main())
