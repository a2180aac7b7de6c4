"""Has a Hugging Face causal model answer pairs, for `evaluate --candidates`.

python examples/language_model.py pairs.jsonl answers.jsonl --split valid
"""

import argparse
import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPT = "Compile the function {name} to LLVM IR, as clang -{level} does.\n```c\n{c}```"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pairs", type=Path)
parser.add_argument("answers", type=Path, help="a new file")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="name or folder")
parser.add_argument("--split", help="answer only this split")
parser.add_argument("--samples", type=int, default=1, help="the first is greedy")
parser.add_argument("--new-tokens", type=int, default=1024, help="the most in an answer")
arguments = parser.parse_args()

device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained(arguments.model)
model = AutoModelForCausalLM.from_pretrained(
    arguments.model, dtype="auto" if device == "cuda" else torch.float32
).to(device)

with arguments.pairs.open() as pairs, arguments.answers.open("x") as answers:
    for pair in map(json.loads, pairs):
        if arguments.split not in (None, pair["split"]):
            continue
        chat = [{"role": "user", "content": PROMPT.format(**pair)}]
        prompt = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        ).to(device)
        for sample in range(arguments.samples):
            (output,) = model.generate(
                **prompt, max_new_tokens=arguments.new_tokens, do_sample=sample > 0
            )
            answer = tokenizer.decode(
                output[prompt["input_ids"].shape[1] :], skip_special_tokens=True
            )
            print(json.dumps({"id": pair["id"], "answer": answer}), file=answers, flush=True)
