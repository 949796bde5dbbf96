import pytest

from explorer.records.inputs import Prompt
from tests.support import tiny


async def test_a_words_steps_go_forwards_and_backwards(opened, folder_of):
    async with opened(folder_of("bert"), (80, 24), text="the shops", view="tokens", position=2) as user:
        await user.sees("ready", "input_ids")
        await user.press("enter")
        await user.sees("inside shops", "step 1 of 3", "✗ not in it")
        await user.press("down", "down", "up")
        await user.sees("step 2 of 3", "shop  s")
        await user.press("home")
        await user.sees("[CLS] was added by the template")
        await user.press("escape")
        await user.sees("input_ids")


@pytest.mark.parametrize("size", [(80, 24), (160, 44)])
async def test_the_embedding_page_has_the_tables_row_and_follows_the_layer(opened, folder_of, size):
    row = tiny.model("albert").get_input_embeddings().weight[tiny.wordpiece_tokenizer().vocab["john"]]
    async with opened(folder_of("albert"), size, text="john gave", view="tokens", position=1) as user:
        await user.sees("ready")
        await user.press("v")
        await user.sees("john as a vector", f"{row[0]:+7.3f} {row[1]:+7.3f}", "projected", "nearest in the vocabulary")
        await user.press("]", "tab")
        await user.sees("cosines after layer 1", "closest")


async def test_the_vocabulary_is_searched_by_text_and_by_id(opened, folder_of):
    bag = tiny.wordpiece_tokenizer().vocab["bag"]
    async with opened(folder_of("bert"), text="the bag is cute", view="tokens") as user:
        await user.sees("ready")
        await user.press("/", *"pari")
        await user.sees("paris", without="[PAD]")
        await user.press(*["backspace"] * 4, *str(bag))
        await user.sees(f"1× in the run · id {bag}")
        await user.press("enter")
        await user.sees(f"token 2 · id {bag}")


async def test_a_pair_is_typed_by_key_flows_into_attention_and_can_be_removed(opened, folder_of):
    async with opened(folder_of("bert"), (80, 24), text="john", view="tokens") as user:
        await user.press("p", *"mary", "enter")
        await user.sees("ready", "[CLS] john [SEP] mary [SEP]", "token_type_ids")
        await user.press("3", "left")
        await user.sees("where mary looks")
        await user.press("p", "ctrl+u", "enter", "x")
        await user.sees("no special tokens · 1 token", without="second text")


async def test_chat_is_switched_by_key_and_flows_into_predict(opened, tmp_path):
    tiny.chat_tokenizer().save_pretrained(tiny.save(tmp_path, "llama"))
    async with opened(tmp_path, (160, 44), text="Hello", view="predict") as user:
        await user.sees("next token after Hello")
        await user.press("t")
        await user.sees("user's message", "<|end|>", "next token after :")


async def test_ids_can_be_edited_and_a_new_text_is_a_text_again(opened, folder_of):
    async with opened(folder_of("bert"), prompt=Prompt("2,6", "ids"), view="tokens") as user:
        await user.sees("[CLS] john", "given directly")
        await user.press("i", *",3", "enter")
        await user.sees("[CLS] john [SEP]")
        await user.press("n", *"mary")
        await user.sees("[CLS] mary [SEP]")


async def test_the_steps_go_on_past_what_the_model_takes(opened, folder_of):
    async with opened(folder_of("bert"), (160, 44), text="john gave " * 1000 + "paris", view="tokens") as user:
        await user.sees("ready", "64 tokens fit", "2,003 tokens", "token 2002 · id 3")
        await user.press("left")
        await user.sees("token 2001", "paris · characters 10000–10005 · not run")
        await user.press("<", "<")
        await user.sees("token 1001 · id")
        await user.press("v")
        await user.sees("past what the model takes")
        await user.press("3")
        await user.sees("where gave looks", "token 62")
