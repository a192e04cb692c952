"""Words for numbers and for scales."""

from __future__ import annotations

from unmask.schemas.values.folding import words_of

_COUNTING = (*range(20), *range(20, 101, 10), *range(200, 1000, 100))


def _counted(listing: str) -> dict[str, int]:
    """The words for 0 to 19, the tens, then the hundreds. `/` parts spellings, `-` marks a gap."""
    entries = zip(words_of(listing), _COUNTING, strict=False)
    return {word: value for entry, value in entries for word in entry.split("/") if word != "-"}


def _scales(listings: dict[int, str]) -> dict[str, int]:
    return {word: 10**power for power, listing in listings.items() for word in words_of(listing)}


ENGLISH_ORDINALS = _counted(
    "- first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth fortieth "
    "fiftieth sixtieth seventieth eightieth ninetieth"
)

CARDINALS = {
    "en": _counted(
        "zero/nil/nought one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
        "fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety "
        "hundred"
    )
    | _scales({3: "thousand", 5: "lakh lakhs", 6: "million", 7: "crore crores", 9: "billion"})
    | _scales({12: "trillion"}),
    "de": _counted(
        "null ein/eins/eine/einen/einem/einer zwei/zwo drei vier fünf/fuenf sechs sieben acht neun zehn elf "
        "zwölf/zwoelf dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn zwanzig "
        "dreißig/dreissig vierzig fünfzig sechzig siebzig achtzig neunzig hundert"
    )
    | _scales({3: "tausend", 6: "million millionen", 9: "milliarde milliarden"}),
    "fr": _counted(
        "zéro un/une deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize "
        "- - - vingt/vingts trente quarante cinquante soixante septante huitante nonante cent/cents"
    )
    | _scales({3: "mille", 6: "million millions", 9: "milliard milliards"}),
    "es": _counted(
        "cero un/uno/una dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince "
        "dieciséis diecisiete dieciocho diecinueve veinte/veinti treinta cuarenta cincuenta sesenta setenta "
        "ochenta noventa cien/ciento doscientos/doscientas trescientos/trescientas "
        "cuatrocientos/cuatrocientas quinientos/quinientas seiscientos/seiscientas setecientos/setecientas "
        "ochocientos/ochocientas novecientos/novecientas"
    )
    | _scales({3: "mil", 6: "millón millones"}),
    "it": _counted(
        "zero un/uno/una due tre quattro cinque sei sette otto nove dieci undici dodici tredici quattordici "
        "quindici sedici diciassette diciotto diciannove venti/vent trenta/trent quaranta/quarant "
        "cinquanta/cinquant sessanta/sessant settanta/settant ottanta/ottant novanta/novant cento"
    )
    | _scales({3: "mille mila", 6: "milione milioni", 9: "miliardo miliardi"}),
    "pt": _counted(
        "zero um/uma dois/duas três quatro cinco seis sete oito nove dez onze doze treze catorze/quatorze "
        "quinze dezesseis/dezasseis dezessete/dezassete dezoito dezenove/dezanove vinte trinta quarenta "
        "cinquenta sessenta setenta oitenta noventa cem/cento duzentos/duzentas trezentos/trezentas "
        "quatrocentos/quatrocentas quinhentos/quinhentas seiscentos/seiscentas setecentos/setecentas "
        "oitocentos/oitocentas novecentos/novecentas"
    )
    | _scales({3: "mil", 6: "milhão milhões", 9: "bilhão bilhões"}),
    "nl": _counted(
        "nul een twee drie vier vijf zes zeven acht negen tien elf twaalf dertien veertien vijftien zestien "
        "zeventien achttien negentien twintig dertig veertig vijftig zestig zeventig tachtig negentig honderd"
    )
    | _scales({3: "duizend", 6: "miljoen", 9: "miljard"}),
    "sv": _counted(
        "noll en/ett två tre fyra fem sex sju åtta nio tio elva tolv tretton fjorton femton sexton sjutton "
        "arton nitton tjugo trettio fyrtio femtio sextio sjuttio åttio nittio hundra"
    )
    | _scales({3: "tusen", 6: "miljon miljoner", 9: "miljard miljarder"}),
    "pl": _counted(
        "zero jeden/jedna/jedno dwa/dwie trzy cztery pięć sześć siedem osiem dziewięć dziesięć jedenaście "
        "dwanaście trzynaście czternaście piętnaście szesnaście siedemnaście osiemnaście dziewiętnaście "
        "dwadzieścia trzydzieści czterdzieści pięćdziesiąt sześćdziesiąt siedemdziesiąt osiemdziesiąt "
        "dziewięćdziesiąt sto dwieście trzysta czterysta pięćset sześćset siedemset osiemset dziewięćset"
    )
    | _scales({3: "tysiąc tysiące tysięcy", 6: "milion miliony milionów"}),
}
JOINERS = {"en": "and", "de": "und", "fr": "et", "es": "y", "pt": "e", "nl": "en"}

# Words after digits. A space in one is written `_`.
SCALES = (
    {word: value for words in CARDINALS.values() for word, value in words.items() if value >= 1000}
    | _scales(
        {
            2: "hundred",
            3: "thousands tsd tys tis тыс тысяч тысячи ribu rb tusind",
            5: "lac lacs",
            6: "mio mill mln mn millioner miljoonaa млн миллион миллиона миллионов juta jt",
            9: "billions bn bln mrd mld mia mdr mil_millones mil_milhões milliarder miliard млрд miliar",
            12: "trillions tn trn billionen billón billones biljoen trilhão trilhões",
        }
    )
    | {"dozen": 12}
)
CJK_SCALES = _scales(
    {3: "千 천", 4: "万 萬 만", 6: "百万 백만", 7: "千万 천만", 8: "億 亿 억", 12: "兆 万亿"}
)
