"""What the model is told about a fact from a conversation. The worked examples are invented."""

from typing import Literal

from memory_service.answering.prompts import TASKS, Task

_DRIVES = "Saturday 2 May 2020, 09:10\nuser: I drive a Fiat.\n\nTuesday 9 March 2021, 18:30\n"
_DRIVES += "user: Took the Volvo to the coast. Jo wants a Tesla."
_FRIENDS = "6 January 2020\nNoor: My dentist is Dr Weiss.\nRafi: We love living in Ghent.\n\n"
_FRIENDS += "8 July 2022\nRafi: Greetings from our flat in Porto!\nNoor: Dr Holm did my filling."
_STAND_UP = (
    "3 April 2022\nuser: Our stand-up is at 9.\n\n6 June 2022\nuser: It has moved to 10.\n\n"
)
_STAND_UP += "4 November 2022\nuser: See you at stand-up, 11 as usual."

# A value can change, so every message on it is read, in order. A date is counted from one message.
type Recall = Literal["value", "date", "event"]

RECALL_TASKS: dict[Recall, Task] = {
    "value": TASKS["fact"]._replace(
        examples=(
            (_DRIVES, "What car do I drive?", "a Volvo"),
            (_FRIENDS, "Where did Rafi use to live?", "Ghent"),
            (_STAND_UP, "What time was stand-up in July 2022?", "10"),
            (_FRIENDS, "Who is Noor's dentist?", "Dr Holm"),
            (_DRIVES, "What did I have before?", "a Fiat"),
            (_STAND_UP, "What time is stand-up?", "11"),
        )
    ),
    "date": Task(
        "Work out the date from the day on which this was said.",
        1,
        tuple(
            (f"{day}\nNoor: {said}", question, reply)
            for day, said, question, reply in (
                (
                    "Saturday 2 May 2020, 09:10",
                    "I sold my kayak yesterday.",
                    "When did Noor sell her kayak?",
                    "1 May 2020",
                ),
                (
                    "9 March 2021",
                    "Last week we went to the coast.",
                    "When did Noor go to the coast?",
                    "the week before 9 March 2021",
                ),
                (
                    "8:40 pm on 8 July, 2022",
                    "We go to Peru next month!",
                    "When is Noor going to Peru?",
                    "August 2022",
                ),
                (
                    "4:15 pm on 20 June, 2019",
                    "Two days ago I passed my test.",
                    "When did Noor pass?",
                    "18 June 2019",
                ),
                (
                    "3 April 2022",
                    "I took up chess last year.",
                    "When did Noor take up chess?",
                    "2021",
                ),
                (
                    "Monday 6 June 2022, 08:15",
                    "I ran a race last Sunday.",
                    "When was Noor's race?",
                    "the Sunday before 6 June 2022",
                ),
                (
                    "11 October 2018",
                    "I've just got a puppy, look!",
                    "When did Noor get a dog?",
                    "11 October 2018",
                ),
                (
                    "Thursday 27 August 2020, 17:00",
                    "See you at the vet tomorrow.",
                    "When is the visit to the vet?",
                    "28 August 2020",
                ),
            )
        ),
    ),
}

RECALL_LABELS: dict[Recall, str] = {"value": "status", "date": "date", "event": "story"}
_RECALLS: tuple[tuple[str, Recall], ...] = (
    ("Where does Tom live?", "value"),
    ("When did Mara adopt her cat?", "date"),
    ("What did Tom cook for the party?", "event"),
    ("Which bank did I use before?", "value"),
    ("How did Mara feel after the concert?", "event"),
    ("What day is our weekly call?", "value"),
    ("When is Tom going to Rome?", "date"),
    ("Who was my coach in June 2020?", "value"),
    ("Why did Mara start painting?", "event"),
    ("What was Tom's first job?", "value"),
    ("How long has Mara had her turtles?", "event"),
    ("In which year did I break my arm?", "date"),
    ("How much do we pay for hosting?", "value"),
    ("What advice did Tom give Mara?", "event"),
    ("When is my deadline?", "value"),
    ("Which cities has Mara visited?", "event"),
    ("What is Tom's favourite band?", "value"),
    ("Wann war ich beim Arzt?", "date"),
    ("What did Mara and her kids paint?", "event"),
    ("Does Tom still smoke?", "value"),
    ("Did Mara enjoy the film?", "event"),
    ("When did I last see the vet?", "value"),
    ("When did Tom and Mara meet?", "date"),
    ("What did Tom buy at the fair?", "event"),
    ("Where did we use to meet?", "value"),
)
RECALL_EXAMPLES = (
    "Questions about a chat. Each asks for a status that can change, for the date of an event, or "
    "for a detail of a story.\n\n"
) + "".join(f"{question} -> {RECALL_LABELS[recall]}\n" for question, recall in _RECALLS)
