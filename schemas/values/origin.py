"""Signs of where a document comes from: its language, addresses, phone numbers and money."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Set

from unmask.schemas.values.folding import words_of

# Frequent words of prose and of paperwork. Words that are common in another language are left out.
_COMMON_WORDS = {
    "en": "the and of with from this that was were are has have been will would you your our their they "
    "it is for at by we she his not which please thank thanks invoice amount payment paid quantity price "
    "receipt balance customer number each about",
    "de": "der die das und ist nicht mit von für auf dem ein eine einen wir sie ihre ihr wird werden sind "
    "bitte zum zur vom bis bei im rechnung betrag gesamtbetrag summe menge preis stück mwst uhr straße "
    "lieferschein gesamt kunde vielen beträgt",
    "fr": "le les des est et une pour dans avec sur vous nous votre vos aux au du cette sont être merci "
    "facture montant prix quantité tva ttc ht rue règlement échéance payer espèces",
    "es": "el los las del por para con una que está son sus usted gracias factura fecha importe precio "
    "cantidad pago calle hasta cliente año días señor muy pero efectivo y",
    "it": "il gli della delle dei degli che per con una sono non nel nella alla dal del grazie fattura "
    "importo prezzo quantità totale pagamento scadenza cliente giorni di",
    "pt": "não uma para com dos das são você pelo pela ao em que por está obrigado fatura valor preço "
    "quantidade pagamento rua até cliente vencimento foi",
    "nl": "het een van voor niet zijn wordt naar uw wij bij aan ook deze te op factuur bedrag totaal aantal "
    "prijs btw betaling bedankt graag",
    "sv": "och att är för på inte till av som det från ska faktura belopp antal moms betala summa tack",
    "da": "og er på ikke til af som det fra skal jeg faktura beløb antal moms betaling tak venligst",
    "nb": "og er på ikke til av som det fra skal jeg faktura beløp antall mva betaling takk vennligst",
    "fi": "että ovat oli tai kanssa mukaan lasku yhteensä hinta määrä eräpäivä alv kiitos päivä kpl",
    "pl": "się jest nie oraz dla przez od faktura kwota razem cena ilość płatności dnia zapłaty zł roku",
    "cs": "jsou nebo jako ze od faktura částka celkem cena množství splatnosti dne dph kč děkujeme",
    "hr": "biti ili kao od račun iznos ukupno cijena količina pdv hvala godine",
    "ro": "și este pentru sunt din cu factura preț cantitate plată tva lei",
    "hu": "az és hogy nem egy számla összeg összesen fizetendő áfa dátuma forint",
    "tr": "bir için ile bu fatura tarih tarihi tutar toplam fiyat adet kdv ödeme",
    "id": "yang dan untuk dengan dari ini tidak jumlah harga tanggal tunai kembali kembalian terima kasih "
    "bayar pajak",
    "ru": "и в на не что это для по от счет сумма итого цена года руб",
    "uk": "і в на не що це для від рахунок сума разом ціна року грн",
    "el": "και το της του για με από τιμολόγιο σύνολο ποσό",
}
_WORDS = {language: frozenset(words_of(listing)) for language, listing in _COMMON_WORDS.items()}
_SCRIPTS = {"ja": re.compile("[ぁ-ヺ]"), "ko": re.compile("[가-힣]"), "zh": re.compile("[一-鿿]")}

_US_STATES = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|PA|RI|S[CD]|T[NX]|UT|V[AT]"
    "|W[AIVY]"
)
# "ID 12345" and "NO 12345" are rarely addresses, so a state needs a town before it.
_TOWN = r"(?:[A-Za-z], ?|[A-Za-z]{3} (?!ID|IN|OR|CO|PA|DE|MD))"
_PLACE_SIGNS = {
    "en_US": rf"{_TOWN}(?:{_US_STATES})\.?,? {{1,2}}\d{{5}}(?![\d,]|\.\d)",
    "en_CA": r"\b[ABCEGHJ-NPRSTVXY]\d[A-Z] \d[A-Z]\d\b|\b(?:HST|QST|TVQ|Canada)\b",
    "en_GB": r"\b[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}\b(?<!GB)(?<!TB)|£ ?\d",
    "en_AU": r"\b(?:NSW|VIC|QLD|TAS|ACT|WA|SA|NT),? {1,2}[02-7]\d{3}\b(?![.,]\d)|\bABN:? ?\d\d ?\d{3}",
    "en_IN": r"₹|\bGSTIN\b|\b\d\d?,\d\d,\d{3}\b|\b(?i:lakhs?|crores?)\b",
    "en_MY": r"\bRM ?\d+\.\d\d|\b(?i:sdn\.? bhd)\b",
    "en_SG": r"\b(?i:singapore) \d{6}\b|\bS\$",
    "id_ID": r"\bR[pP]\.? ?\d|\bNPWP\b",
    "pt_BR": r"\bR\$|\bCNPJ\b",
    "es_MX": r"\bMXN\b|\bRFC:? [A-Z]{3,4}\d{6}|\bM\.N\.",
    "de_CH": r"\bCHF\b|\bCH-\d{4}\b",
}
# Calling code and top-level domain.
_COUNTRIES = {
    "en_GB": (44, "uk"), "en_IE": (353, "ie"), "en_AU": (61, "au"), "en_NZ": (64, "nz"),
    "en_IN": (91, "in"), "en_SG": (65, "sg"), "en_MY": (60, "my"), "en_HK": (852, "hk"),
    "en_ZA": (27, "za"), "de_DE": (49, "de"), "de_AT": (43, "at"), "de_CH": (41, "ch"),
    "fr_FR": (33, "fr"), "es_ES": (34, "es"), "it_IT": (39, "it"), "nl_NL": (31, "nl"),
    "nl_BE": (32, "be"), "pt_PT": (351, "pt"), "pt_BR": (55, "br"), "es_MX": (52, "mx"),
    "es_AR": (54, "ar"), "es_CL": (56, "cl"), "sv_SE": (46, "se"), "nb_NO": (47, "no"),
    "da_DK": (45, "dk"), "fi_FI": (358, "fi"), "pl_PL": (48, "pl"), "id_ID": (62, "id"),
}  # fmt: skip
_BY_CALLING_CODE = {str(code): place for place, (code, _) in _COUNTRIES.items()}
_BY_DOMAIN = {domain: place for place, (_, domain) in _COUNTRIES.items()} | {"ca": "en_CA"}
_PLACES = {place: re.compile(pattern) for place, pattern in _PLACE_SIGNS.items()}
_CALLING_CODE = re.compile(rf"\+({'|'.join(_BY_CALLING_CODE)})(?:[ ()-]{{0,2}}\d){{8}}")
_DOMAIN = re.compile(r"(?:@|www\.|://)[\w.-]{1,80}\.([a-z]{2})(?![\w-]|\.\w)")
_NORTH_AMERICAN_PHONE = re.compile(r"(?<![\d-])(?:\([2-9]\d\d\) ?|(?:1-)?[2-9]\d\d-)[2-9]\d\d-\d{4}(?![\d-])")


def language_scores(words: Set[str]) -> Counter[str]:
    """How many of each language's common words occur."""
    return +Counter({language: len(common & words) for language, common in _WORDS.items()})


def plain_language(text: str, scores: Counter[str]) -> str | None:
    """The language, if one is clearly ahead."""
    (best, most), (_, next_most) = [*scores.most_common(2), ("", 0), ("", 0)][:2]
    if most >= 2 and most - next_most >= (1 if next_most < 2 else 2):
        return best
    if not text.isascii():
        return next((name for name, script in _SCRIPTS.items() if len(script.findall(text)) >= 4), None)
    return None


def places_in(text: str) -> frozenset[str]:
    """The locales of the countries that the text points to."""
    places = {place for place, sign in _PLACES.items() if sign.search(text)}
    places.update(_BY_CALLING_CODE[code] for code in _CALLING_CODE.findall(text))
    places.update(_BY_DOMAIN[domain] for domain in _DOMAIN.findall(text) if domain in _BY_DOMAIN)
    if "en_CA" not in places and _NORTH_AMERICAN_PHONE.search(text):
        places.add("en_US")
    return frozenset(places)
