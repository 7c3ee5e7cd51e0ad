"""What the model is told. The worked examples are invented, and their state is stored."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from memory_service.replies import Turn
from memory_service.settings import Kind
from state_engine.prompt import Example, Prompt, Wording

_FERRY = "The mill closed because the river had silted up, and its 140 workers moved to the coast."
_FERRY += "\n\nThe ferry's captain, Ines Duarte, took over from Tom Berglund in 2011."
_CHAT = "9 March 2021\nNoor: I finally sold my kayak yesterday. I was so relieved!\n"
_CHAT += "Rafi: Nice. I've taken up chess, and on Sundays I bake."
_CARS = "2 May 2020\nUser: I drive a Fiat.\n\n8 July 2022\nUser: I swapped my car for a Volvo."
_TALE = "The miller hid the ring, for he feared that his brother would sell it. When the brother "
_TALE += "found the box empty, he stamped and shouted, and swore to search the mill at dawn."
_LEASE = "4. The Tenant shall not keep animals on the premises, other than one cat.\n\n"
_LEASE += "5. Either party may end this lease by giving two months' written notice."
_CLUB = "Members may lend their card to their spouse only. Fees cover the pool, the sauna and all "
_CLUB += "classes. A member must (a) shower before swimming, (b) wear a cap and (c) leave by ten."
_NOVEL = "Salt Roads is a 1958 novel by Petra Lind."
_PUMP = "To start the pump, open the blue valve and then run:\n"
_PUMP += "```\npumpctl prime\npumpctl start --slow\n```"


class Task(NamedTuple):
    instruction: str
    windows: int = 4  # how many are read: more also distract
    examples: tuple[Example, ...] = ()
    lead: str = ""  # the first words of the model's turn
    keeps_its_form: bool = False  # a caller's instructions join its own, and do not replace it

    def asking(self, question: str, instructions: str | None = None) -> str:
        if instructions and self.keeps_its_form:
            instructions = f"{self.instruction} {instructions}"
        return f"Question: {question.strip()}\n{instructions or self.instruction}".rstrip()

    @property
    def chats(self) -> list[Example]:
        return [(text, self.asking(question), reply) for text, question, reply in self.examples]

    def prefix(self, prompt: Prompt) -> list[int]:
        """What comes before the windows."""
        return prompt.prefix_with(self.chats)

    def suffix(
        self, prompt: Prompt, question: str, instructions: str | None = None, note: str = ""
    ) -> list[int]:
        """What comes after them."""
        asked = prompt.question(note + self.asking(question, instructions))
        return asked + prompt.tokenizer.encode(self.lead)


TASKS: dict[Kind, Task] = {
    "fact": Task(
        "Reply with the answer alone, in a few words.",
        4,
        (
            (_FERRY, "Who is the ferry's captain?", "Ines Duarte"),
            (_CHAT, "When did Noor sell her kayak?", "8 March 2021"),
            (_CHAT, "What are Rafi's hobbies?", "chess and baking"),
            (_CARS, "What car do I drive?", "a Volvo"),
            (_TALE, "Why did the miller hide the ring?", "he feared his brother would sell it"),
            (_TALE, "How did the brother feel about the empty box?", "angry"),
            (_TALE, "What will the brother do at dawn?", "search the mill"),
            ("Der Zug fährt jetzt vom Südbahnhof ab.", "Wo fährt der Zug ab?", "am Südbahnhof"),
        ),
    ),
    "verdict": Task(
        "Answer Yes or No, then the reason and any condition in one short sentence.",
        3,
        (  # The model leans towards No, so most of these say Yes.
            (_LEASE, "Can I move out early?", "Yes. Either party may, with two months' notice."),
            (
                _CLUB,
                "Are the fees only for the pool?",
                "No. They also cover the sauna and classes.",
            ),
            (_CLUB, "May a member lend the card to anyone?", "Yes, but only to their spouse."),
            (
                _LEASE,
                "May the tenant keep a dog?",
                "No. No animal may be kept, other than one cat.",
            ),
            (_CLUB, "Are members barred from staying overnight?", "Yes. They must leave by ten."),
            (_LEASE, "May the tenant keep some pets?", "Yes. One cat is allowed."),
        ),
        keeps_its_form=True,
    ),
    # With examples, the model copies their numbers.
    "calculation": Task(
        "Write only the arithmetic expression, with numbers from the text.",
        4,
        lead="Expression:",
        keeps_its_form=True,
    ),
    "explanation": Task(
        "Answer from the text alone. Give every step, and copy commands or code exactly.",
        6,
        (
            (
                _PUMP,
                "How do I get it going?",
                "Open the blue valve, and then run:\n```\npumpctl prime\npumpctl start --slow\n```",
            ),
            (_FERRY, "Explain what became of the mill.", _FERRY.partition("\n")[0]),
        ),
        keeps_its_form=True,
    ),
    "list": Task(
        'List all the items in the text that answer this, briefly, each on a line after "- ".',
        8,
        (
            (_CLUB, "What must I do?", "- shower before swimming\n- wear a cap\n- leave by ten"),
            (_FERRY, "List every captain.", "- Ines Duarte\n- Tom Berglund"),
        ),
        keeps_its_form=True,
    ),
    "summary": Task("Cover the whole text, from its start to its end, in a short paragraph.", 24),
}

# Windows' state is computed behind this, so a change to it makes all state anew.
WORDING = Wording(
    "You answer questions about a text, using only that text.", "Text:\n", TASKS["fact"].chats
)

# Asked apart from the answer: a model that may refuse does so far too often, or too seldom.
NOT_STATED = "Not stated"
CHECK = Task(
    "",  # the examples say enough, and every token here is paid for by every question
    examples=(
        (_FERRY, "Who is the ferry's captain?", "Ines Duarte"),
        (_FERRY, "Who is the captain of the tugboat?", NOT_STATED),
        (_CHAT, "Why was Rafi relieved to sell his kayak?", NOT_STATED),
        (_LEASE, "Can I move out early?", "Yes"),
        (_CARS, "What do I drive?", "a Volvo"),
        (_LEASE, "May the tenant sublet?", NOT_STATED),
        (
            _NOVEL + "\n\nPetra Lind lives in Visby.",
            "Where does the author of Salt Roads live?",
            "Visby",
        ),
        (_CHAT, "On which day does Noor bake?", NOT_STATED),
        (_TALE, "How did the brother feel?", "angry"),
        (_LEASE, "Are dogs allowed?", "No"),
        (_FERRY, "Why did the bakery close?", NOT_STATED),
        (_CHAT, "When did Noor sell her kayak?", "8 March 2021"),
        ("The glass was made in Madrid.", "Which is the largest city of Spain?", NOT_STATED),
        ("Das Boot hat 12 Sitze.", "Wie viele Sitze hat das Boot?", "12"),
    ),
)

type Intent = Kind | Literal["chain"]  # a fact about something that must be identified first

# What the model calls each kind. Plainer names drew it to "calculation" for any number.
LABELS: dict[Intent, str] = {
    "fact": "fact",
    "chain": "two steps",
    "verdict": "yes/no",
    "calculation": "subtraction, average or ratio",
    "explanation": "explanation",
    "list": "list",
    "summary": "gist",
}

_KINDS: dict[Intent, tuple[str, ...]] = {
    "fact": (
        "Who signed the treaty?",
        "Why did the fox leave the forest?",
        "What was the amount of net debt in 2021?",
        "How did Mara feel about her new job?",
        "Which is older, the abbey or the bridge?",
        "What were the sales in 2020 and 2021 respectively?",
        "What hobbies does Tom have?",
        "How many days do I have to return it?",
        "Can you tell me when the shop opens?",
        "In which year were costs higher?",
        "What happened after the king died?",
        "Wie hoch ist der Turm?",
        "How many goals did the team score?",
        "How much did the boat cost?",
        "What percentage of voters stayed at home?",
        "What are the values of stock in 2020 and 2021, respectively?",
        "Between 2020 and 2021, which year had more staff?",
        "Which towns were flooded?",
    ),
    "chain": (
        "Where was the author of Salt Roads born?",
        "Who is the mayor of the town where the Orn Museum stands?",
        "When was the company that makes the Tern founded?",
        "Ada Voll studied at a college named after which king?",
        "What is the currency of the country that Velle is in?",
    ),
    "verdict": (
        "Can I sublet the flat?",
        "Must the buyer pay for shipping?",
        "Are Lyon and Turin in the same country?",
        "Does the warranty cover water damage?",
        "¿Se permiten perros?",
        "Is the offer limited to members?",
        "Does the notice have to be in writing?",
    ),
    "calculation": (
        "By how much did profit fall?",
        "What was the percentage change in stock from 2020 to 2021?",
        "What is the average rent over the three years?",
        "What was the change in cash between 2020 and 2021?",
        "What is the ratio of assets to debts?",
        "What is the difference between wages and rent?",
    ),
    "explanation": (
        "How do I reset the router?",
        "Explain how the pump works.",
        "How does the new plan differ from the old one?",
        "What changed between the two editions?",
        "Summarise the part about holidays.",
    ),
    "list": (
        "What are the four requirements?",
        "List every city that they visited.",
        "What are the seller's duties?",
        "What do I need to do before I hand it in?",
        "What must we do if we move out?",
    ),
    "summary": ("Summarise this report.", "What is this about?", "Give me the gist."),
}
# In turns, since the model leans towards the kind that it saw last.
_MIXED = sorted(((n + 0.5) / len(qs), q, k) for k, qs in _KINDS.items() for n, q in enumerate(qs))
KIND_EXAMPLES = "Questions, and the kind of reply that each needs.\n\n" + "".join(
    f"{question} -> {LABELS[kind]}\n" for _, question, kind in _MIXED
)


def naming(labels: Sequence[str]) -> str:
    """Says where the windows are from, since their stored state must not. One label for each."""
    last, *others = dict.fromkeys(reversed(labels))
    if not others:
        return f"(The text is from {last}.)\n"
    return f"(The end of the text is from {last}. The rest is from {', '.join(others)}.)\n"


def asking_kind(question: str) -> str:
    return f"{' '.join(question.split())} ->"


def asking_restated(history: Sequence[Turn], question: str) -> str:
    turns = "".join(f"Q: {t.question[:300]}\nA: {(t.answer or '')[:400]}\n" for t in history)
    return f"{turns}Q: {question}\nThat last question, reworded to stand alone:"


RESTATING_EXAMPLES = "".join(
    f"{asking_restated([Turn(question=before, answer=answer)], question)} {restated}\n\n"
    for before, answer, question, restated in (
        ("Who runs the inn?", "Ada Voll", "Where was she born?", "Where was Ada Voll born?"),
        ("When did it open?", "in 1901", "Who audits the fund?", "Who audits the fund?"),
        (
            "Which plans are there? What does the first cost?",
            "Basic and Plus. Basic costs $5.",
            "and the second one?",
            "What does the Plus plan cost?",
        ),
        ("How long is the Aare?", "295 km", "What about the Inn?", "How long is the Inn?"),
        ("Wer leitet das Werk?", "Jo Kern", "Seit wann?", "Seit wann leitet Jo Kern das Werk?"),
    )
)

# Told only to write a query, the model repeats the question.
SEARCH = "Search:"
LOOK_UP = Task(
    "Say what the text tells about the first step. Then search for the next step, by name.",
    examples=(
        (
            _FERRY,
            "In which city was the captain of the ferry born?",
            f"The ferry's captain is Ines Duarte. {SEARCH} Where was Ines Duarte born?",
        ),
        (
            _CLUB,
            "Can I quit and get my fees returned?",
            f"Nothing. {SEARCH} cancellation, termination and refund",
        ),
        (
            _NOVEL,
            "Who founded the school that the author of Salt Roads attended?",
            f"The author of Salt Roads is Petra Lind. {SEARCH} Which school did Petra Lind attend?",
        ),
        (
            "The Orn Museum is in the town of Velle.",
            "Which river flows through the town with the Orn Museum?",
            f"The Orn Museum is in Velle. {SEARCH} Which river flows through Velle?",
        ),
    ),
)
