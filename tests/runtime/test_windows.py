"""A sliding window on a long text."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers

import explorer
from tests.support import tiny

LENGTH = 2100
IDS = torch.randint(1, 250, (LENGTH,), generator=torch.Generator().manual_seed(0)).tolist()
LONG = {"max_position_embeddings": 40_000}


def build(kind, implementation):
    if kind == "causal":
        return tiny.model("mistral", implementation, sliding_window=300, **LONG)
    settings = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    tokens = dict.fromkeys((f"{role}_token_id" for role in ("pad", "bos", "eos", "cls", "sep")), 0)
    config = transformers.ModernBertConfig(
        vocab_size=400, local_attention=600, initializer_range=0.3, **settings, **tokens
    )
    torch.manual_seed(0)
    return transformers.AutoModelForMaskedLM.from_config(config, attn_implementation=implementation).eval()


@pytest.mark.parametrize("kind", ["causal", "both ways"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_block_of_queries_at_a_time_gives_transformers_own_numbers(kind, device):
    with torch.no_grad():
        expected = build(kind, "eager")(torch.tensor([IDS]), output_attentions=True)
    run = explorer.load(build(kind, "sdpa").to(device), tiny.byte_level_tokenizer()).run(ids=IDS)
    np.testing.assert_allclose(run.logits(), expected.logits[0], atol=2e-4)
    attention = run.attention(1, 1)
    np.testing.assert_allclose(attention.weights, expected.attentions[1][0, 1], atol=2e-5)
    assert attention.masked[1000].sum() == LENGTH - (300 if kind == "causal" else 601)


def test_generation_and_gradients_are_right_too():
    hf, ids = build("causal", "sdpa"), torch.tensor([IDS])
    run = explorer.load(hf, tiny.byte_level_tokenizer()).run(ids=IDS)
    assert list(run.generate(4).ids) == hf.generate(ids, max_new_tokens=4, do_sample=False)[0, LENGTH:].tolist()
    vectors = hf.get_input_embeddings()(ids).detach().requires_grad_()
    hf(inputs_embeds=vectors).logits[0, -1].log_softmax(0)[7].backward()
    expected = (vectors.grad * vectors.detach()).sum(-1)[0]
    np.testing.assert_allclose([one.value for one in run.causes("saliency", target=7).effects], expected, atol=1e-5)


def test_a_model_that_reads_the_mask_itself_gets_all_of_it():
    hf, seen = build("causal", "sdpa"), []
    hf.model.layers[0].register_forward_pre_hook(
        lambda _, __, given: seen.append(int(given["attention_mask"].sum())), with_kwargs=True
    )
    explorer.load(hf, tiny.byte_level_tokenizer()).run(ids=IDS)
    assert seen[0] == sum(min(position + 1, 300) for position in range(LENGTH))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_doesnt_grow_with_the_square_of_the_text(tmp_path):
    script = (
        "import sys, explorer; from benchmarks.script import peak_memory, reset_peak_memory\n"
        "model = explorer.load(sys.argv[1]); model.run('a').generate(1); before = reset_peak_memory()\n"
        "run = model.run(ids=[5, 6] * 10_000); run.attention(2, 0, 15_000); run.lens(); run.generate(2)\n"
        "print(peak_memory() - before)"
    )
    folder = tiny.save(tmp_path, "mistral", sliding_window=512, **LONG)
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, check=True)
    assert float(done.stdout) < 250  # MB. The whole mask and the kernel's copy are 2,000.
