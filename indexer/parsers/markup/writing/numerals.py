"""Spells the number of a list item. The formats have the names that DOCX gives them."""

from string import ascii_lowercase

_ROMAN = {
    1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x",
    9: "ix", 5: "v", 4: "iv", 1: "i",
}  # fmt: skip
_ALPHABETS = {  # after the last letter, each is doubled
    "lowerLetter": ascii_lowercase,
    "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "lowerGreek": "αβγδεζηθικλμνξοπρστυφχψω",
    "arabicAlpha": "أبتثجحخدذرزسشصضطظعغفقكلمنهوي",
    "hebrew2": "אבגדהוזחטיכלמנסעפצקרשת",
    "ganada": "가나다라마바사아자차카타파하",
    "chosung": "ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ",
    "chicago": "*†‡§",
}
_SERIES = {  # after the last sign come digits
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "decimalEnclosedCircleChinese": "①②③④⑤⑥⑦⑧⑨⑩",
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ideographLegalTraditional": "壹貳參肆伍陸柒捌玖拾",
    "aiueoFullWidth": "アイウエオカキクケコサシスセソタチツテトナニヌネノ",
    "irohaFullWidth": "イロハニホヘトチリヌルヲワカヨタレソツネナラム",
    "hebrew1": "אבגדהוזחטי",
}
_DIGITS = {
    "decimalFullWidth": "０１２３４５６７８９",
    "hindiNumbers": "०१२३४५६७८९",
    "thaiNumbers": "๐๑๒๓๔๕๖๗๘๙",
    "ideographDigital": "〇一二三四五六七八九",
}
_CAPITALS = {
    "upperLetter": "lowerLetter",
    "upperAlpha": "lowerAlpha",
    "upperRoman": "lowerRoman",
    "russianUpper": "russianLower",
}
_UNITS = (
    "", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
)  # fmt: skip
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_ORDINAL_ENDS = {
    "one": "first", "two": "second", "three": "third", "ve": "fth", "eight": "eighth",
    "nine": "ninth", "y": "ieth", "": "th",
}  # fmt: skip
# As HTML and ODT name the formats. Their letters go on with aa, ab, and Word's with aa, bb.
BY_FIRST_NUMERAL = {
    "1": "decimal", "a": "lowerAlpha", "A": "upperAlpha", "i": "lowerRoman", "I": "upperRoman",
}  # fmt: skip


def numeral(number: int, format_: str) -> str:
    """A format that is unknown, or cannot spell the number, gives digits."""
    if format_ == "none":
        return ""
    if format_ == "decimalZero":
        return f"{number:02}"
    if format_ == "decimal" or not 0 < number < 4000:
        return str(number)
    if format_ in _CAPITALS:
        return numeral(number, _CAPITALS[format_]).upper()
    if letters := _ALPHABETS.get(format_):
        rounds, index = divmod(number - 1, len(letters))
        return letters[index] * (rounds + 1)
    if number <= len(_SERIES.get(format_, "")):
        return _SERIES[format_][number - 1]
    if digits := _DIGITS.get(format_):
        return "".join(digits[int(digit)] for digit in str(number))
    match format_:
        case "lowerAlpha":
            return _letters(number)
        case "lowerRoman":
            return _roman(number)
        case "ordinal":
            last = 0 if number % 100 in (11, 12, 13) else number % 10
            return f"{number}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last, 'th') }"
        case "cardinalText" if number < 100:
            return _english(number).capitalize()
        case "ordinalText" if number < 100:
            words = _english(number)
            end = next(end for end in _ORDINAL_ENDS if words.endswith(end))
            return (words.removesuffix(end) + _ORDINAL_ENDS[end]).capitalize()
    is_han = format_.startswith(("chineseCounting", "japaneseCounting", "taiwaneseCounting"))
    return _han(number) if is_han and number < 100 else str(number)


def _letters(number: int) -> str:
    rounds, index = divmod(number - 1, len(ascii_lowercase))
    return (_letters(rounds) if rounds else "") + ascii_lowercase[index]


def _roman(number: int) -> str:
    text = ""
    for value, letters in _ROMAN.items():
        times, number = divmod(number, value)
        text += letters * times
    return text


def _english(number: int) -> str:
    if number < len(_UNITS):
        return _UNITS[number]
    return f"{_TENS[number // 10 - 2]}-{_UNITS[number % 10]}".rstrip("-")


def _han(number: int) -> str:
    tens, units = divmod(number, 10)
    digits = _DIGITS["ideographDigital"]
    return digits[tens] * (tens > 1) + "十" * (tens > 0) + digits[units] * (units > 0)
