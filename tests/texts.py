"""A small collection of texts, and a real sentence model."""

from functools import cache

TOPICS = {
    "cards": [
        "Someone stole my credit card yesterday.",
        "I lost my bank card and need to block it.",
        "How do I report a stolen debit card?",
        "A thief took my wallet with my credit cards.",
    ],
    "baking": [
        "Knead the dough and let the bread rise for an hour.",
        "Bake the loaf until its crust is brown.",
        "Sourdough bread needs a lively starter.",
        "Which flour is best for baking bread?",
    ],
    "software": [
        "The compiler reports a type error in line ten.",
        "Merge the branch after the tests have passed.",
        "This function leaks memory in a loop.",
        "The database index makes the query faster.",
    ],
    "football": [
        "The striker scored twice in the second half.",
        "The referee gave a penalty after the foul.",
        "Our goalkeeper saved the last shot of the match.",
        "The team moved to the top of the league.",
    ],
}


def sentences_of(topics):
    """All sentences, and the topic of each."""
    return tuple(map(list, zip(*((text, name) for name, texts in topics.items() for text in texts), strict=True)))


@cache
def _model():
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    return AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).requires_grad_(False)


def embed_sentences(texts):
    tokenizer, model = _model()
    tokens = tokenizer(texts, padding=True, return_tensors="pt")
    return (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(dim=1).numpy()
