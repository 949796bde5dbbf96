"""Small tokenizers and models, built here, so that most tests need no network."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import explorer
from explorer.analyses.attention.compute.answers import AttentionRecords
from explorer.inputs.steps import steps_of
from explorer.models.checkpoint.locate import locate
from explorer.models.loading import Loader
from explorer.records.inputs import Given, ModelSpec, Prompt, RunId
from explorer.service.context import Context
from explorer.service.sources import Source

SENTENCE = "When John and Mary went to the shops, John gave the bag to"
CORPUS = [SENTENCE, "The capital of France is Paris.", "Hello, my dog is cute", "안녕하세요, 반갑습니다."] * 3
VOCABULARY = 400
WIDTH = 32


def byte_level_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return transformers.TokenizersBackend(tokenizer_object=tokenizer, eos_token="<|endoftext|>")


def wordpiece_tokenizer():
    words = "when john and mary went to the shop ##s , gave bag capital of france is paris . hello my dog cute"
    letters = [prefix + letter for prefix in ("", "##") for letter in "abcdefghijklmnopqrtuvwxyz"]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words.split(), *letters]
    return transformers.BertTokenizer(vocab={piece: id for id, piece in enumerate(pieces)})


def unigram_tokenizer():
    pieces = ["<unk>", "</s>", "▁", "▁John", "▁the", "▁to", "en", *"abcdefghijklmnopqrstuvwxyzJMW,."]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0 - 1 / len(piece)) for piece in pieces], unk_id=0))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    tokenizer.decoder = decoders.Metaspace(prepend_scheme="first")
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    return transformers.TokenizersBackend(tokenizer_object=tokenizer, unk_token="<unk>", eos_token="</s>")


_COMMON = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0}
_SIZES = {"hidden_size": WIDTH, "num_hidden_layers": 3, "num_attention_heads": 4}
_ENCODER = _SIZES | {"intermediate_size": 48, "max_position_embeddings": 64}
_GROUPED = _ENCODER | {"num_key_value_heads": 2, "head_dim": 8}
_GPT = {"n_embd": WIDTH, "n_layer": 3, "n_head": 4, "n_positions": 64}

FAMILIES = {
    "gpt2": ("GPT2LMHeadModel", _GPT | {"scale_attn_by_inverse_layer_idx": True}),
    "bert": ("BertForMaskedLM", _ENCODER),
    "roberta": ("RobertaForMaskedLM", _ENCODER | {"pad_token_id": 1}),
    "albert": ("AlbertForMaskedLM", _ENCODER | {"embedding_size": 16}),
    "electra": ("ElectraForMaskedLM", _ENCODER | {"embedding_size": 16}),
    "discriminator": ("ElectraForPreTraining", _ENCODER | {"embedding_size": 16}),
    "distilbert": ("DistilBertForMaskedLM", {"dim": WIDTH, "n_layers": 3, "n_heads": 4, "hidden_dim": 48}),
    "llama": ("LlamaForCausalLM", _GROUPED),
    "mistral": ("MistralForCausalLM", _GROUPED | {"sliding_window": 4}),
    "gemma2": ("Gemma2ForCausalLM", _GROUPED | {"query_pre_attn_scalar": 1, "attn_logit_softcapping": 1.0}),
    "gpt_oss": (
        "GptOssForCausalLM",
        _GROUPED | {"sliding_window": 4, "num_local_experts": 2, "num_experts_per_tok": 1},
    ),
    "lfm2": ("Lfm2ForCausalLM", _GROUPED | {"layer_types": ["conv", "full_attention", "conv"]}),
    "diffllama": ("DiffLlamaForCausalLM", _GROUPED),
    "openai-gpt": ("OpenAIGPTLMHeadModel", _GPT),
    "bloom": ("BloomForCausalLM", {"hidden_size": WIDTH, "n_layer": 3, "n_head": 4}),
    "mamba": ("MambaForCausalLM", {"hidden_size": WIDTH, "num_hidden_layers": 3, "state_size": 4}),
    "t5": (
        "T5ForConditionalGeneration",
        {
            "d_model": WIDTH,
            "d_kv": 8,
            "d_ff": 48,
            "num_layers": 3,
            "num_decoder_layers": 2,
            "num_heads": 4,
            "decoder_start_token_id": 0,
        },
    ),
    "reformer": (
        "ReformerModelWithLMHead",
        {
            "hidden_size": WIDTH,
            "num_attention_heads": 2,
            "attention_head_size": 8,
            "feed_forward_size": 48,
            "attn_layers": ["local", "lsh"],
            "local_attn_chunk_length": 4,
            "lsh_attn_chunk_length": 4,
            "num_buckets": 4,
            "axial_pos_shape": [4, 8],
            "axial_pos_embds_dim": [16, 16],
            "max_position_embeddings": 64,
            "is_decoder": True,
        },
    ),
}


def model(family, implementation=None, head=None, **changes):
    """The same weights each time. They are larger than the default ones, under which all attention is nearly even."""
    name, settings = FAMILIES[family]
    model_class = getattr(transformers, head or name)
    torch.manual_seed(0)
    config = model_class.config_class(**_COMMON | settings | changes)
    built = model_class._from_config(config, attn_implementation=implementation).eval()
    for name, parameter in built.named_parameters():
        if parameter.ndim > 1 or name.endswith("sinks"):
            parameter.data.normal_(0, WIDTH**-0.5)
    return built


def tokenizer_for(family):
    masked = family in ("bert", "roberta", "albert", "electra", "discriminator", "distilbert")
    return wordpiece_tokenizer() if masked else byte_level_tokenizer()


def load(family, **changes):
    return explorer.load(model(family, **changes), tokenizer_for(family))


def run_of(model, input, *edits, reuse=None):
    """With exactly these ids and edits, which the API has no options for."""
    given = Given(Prompt(str(list(input.ids)), "ids"))
    return explorer.Run(Context(Source(model.loaded)), given, RunId.of(input, edits), reuse)


def attention_of(run):
    """All that the app can ask about a run's attention."""
    return AttentionRecords(run.recorded.attending(None), run.recorded.tokenizer.special)


def steps(tokenizer, prompt, overflow="refuse"):
    return steps_of(tokenizer).every_step(tokenizer.read(prompt, overflow))


def save(folder, family, **changes):
    model(family, **changes).save_pretrained(folder)
    tokenizer_for(family).save_pretrained(folder)
    return folder


def reference(family, text, **changes):
    """transformers' own output, with eager attention."""
    inputs = tokenizer_for(family)(text, return_tensors="pt")
    with torch.no_grad():
        return model(family, "eager", **changes)(inputs["input_ids"], output_attentions=True)


def save_adapter(folder, base, base_name=None, model_class=None, vocabulary=None, **settings):
    """A LoRA adapter that changes its base. Returns peft's model."""
    import peft

    hf = (model_class or transformers.AutoModelForCausalLM).from_pretrained(base, attn_implementation="eager")
    if vocabulary:
        hf.resize_token_embeddings(vocabulary, mean_resizing=False)
    tuned = peft.get_peft_model(hf, peft.LoraConfig(**{"r": 2, "init_lora_weights": False} | settings)).eval()
    tuned.peft_config["default"].base_model_name_or_path = base_name or str(base)
    tuned.save_pretrained(folder, save_embedding_layers=bool(vocabulary))
    return tuned


def outline_of(folder):
    """What is known of a folder's model without its weights."""
    return Loader(locate(ModelSpec(str(folder)), print), print).outline


def chat_tokenizer():
    tokenizer = byte_level_tokenizer()
    tokenizer.add_special_tokens({"bos_token": "<s>", "eos_token": "<|end|>"})
    start = [("<s>", tokenizer.bos_token_id)]
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=start)
    tokenizer.chat_template = (
        "<s>{% for m in messages %}{{ m.role }}:{{ m.content }}<|end|>{% endfor %}"
        "{% if add_generation_prompt %}assistant:{% endif %}"
    )
    return tokenizer


def suffix_tokenizer():
    """BPE that marks the end of a word, as openai-gpt's does."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", end_of_word_suffix="</w>"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.BPEDecoder()
    trainer = trainers.BpeTrainer(special_tokens=["<unk>"], end_of_word_suffix="</w>", show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return transformers.TokenizersBackend(tokenizer_object=tokenizer, unk_token="<unk>")


def fallback_tokenizer():
    """BPE over the whole text as one word, with bytes for what it lacks, as Llama 2's is."""
    pieces = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁Johnte", "▁J", "oh", "▁Joh", "▁t", "he", "▁the"]
    merges = [("▁", "t"), ("h", "e"), ("▁t", "he"), ("o", "h"), ("▁", "J"), ("▁J", "oh")]
    vocabulary = {piece: id for id, piece in enumerate(pieces)}
    return transformers.LlamaTokenizer(vocab=vocabulary, merges=merges)
