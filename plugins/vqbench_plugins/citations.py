"""BibTeX entries for the built-in components.

An entry has a volume, pages or a DOI only where a second source confirmed them.
"""


def format_bibtex(entry_type: str, key: str, **fields: str | int) -> str:
    """Format one entry. Field values are LaTeX, and are not escaped."""
    lines = ",\n".join(f"  {name} = {{{value}}}" for name, value in fields.items())
    return f"@{entry_type}{{{key},\n{lines}\n}}"


RADFAR = format_bibtex(
    "inproceedings",
    "radfar2006",
    author="Radfar, M. H. and Dansereau, R. M. and Sayadiyan, A.",
    title="Performance evaluation of three features for model-based single channel speech "
    "separation problem",
    booktitle="Proc. Interspeech",
    year=2006,
)
CHRISTENSEN = format_bibtex(
    "inproceedings",
    "christensen2011",
    author="Christensen, M. G. and Mowlaee, P.",
    title="A new metric for {VQ}-based speech enhancement and separation",
    booktitle="Proc. ICASSP",
    year=2011,
    doi="10.1109/ICASSP.2011.5947420",
)
ROWEIS = format_bibtex(
    "inproceedings",
    "roweis2003",
    author="Roweis, S. T.",
    title="Factorial models and refiltering for speech separation and denoising",
    booktitle="Proc. Eurospeech",
    year=2003,
)
MIXMAX = format_bibtex(
    "article",
    "nadas1989",
    author="Nadas, A. and Nahamoo, D. and Picheny, M. A.",
    title="Speech recognition using noise-adaptive prototypes",
    journal="IEEE Trans. Acoustics, Speech, and Signal Processing",
    year=1989,
    volume=37,
    number=10,
    pages="1495--1503",
)
MLT = format_bibtex(
    "book",
    "malvar1992",
    author="Malvar, H. S.",
    title="Signal Processing with Lapped Transforms",
    publisher="Artech House",
    year=1992,
    address="Boston, MA",
)
LBG = format_bibtex(
    "article",
    "linde1980",
    author="Linde, Y. and Buzo, A. and Gray, R. M.",
    title="An algorithm for vector quantizer design",
    journal="IEEE Trans. Communications",
    year=1980,
    volume=28,
    number=1,
    pages="84--95",
    doi="10.1109/TCOM.1980.1094577",
)
KMEANS = format_bibtex(
    "inproceedings",
    "arthur2007",
    author="Arthur, D. and Vassilvitskii, S.",
    title="k-means++: the advantages of careful seeding",
    booktitle="Proc. ACM-SIAM Symposium on Discrete Algorithms",
    year=2007,
    pages="1027--1035",
)
SI_SDR = format_bibtex(
    "inproceedings",
    "leroux2019",
    author="Le Roux, J. and Wisdom, S. and Erdogan, H. and Hershey, J. R.",
    title="{SDR} -- half-baked or well done?",
    booktitle="Proc. ICASSP",
    year=2019,
    pages="626--630",
    doi="10.1109/ICASSP.2019.8683855",
)
BSS_EVAL = format_bibtex(
    "article",
    "vincent2006",
    author=r"Vincent, E. and Gribonval, R. and F{\'e}votte, C.",
    title="Performance measurement in blind audio source separation",
    journal="IEEE Trans. Audio, Speech, and Language Processing",
    year=2006,
    volume=14,
    number=4,
    pages="1462--1469",
    doi="10.1109/TSA.2005.858005",
)
MIR_EVAL = format_bibtex(
    "inproceedings",
    "raffel2014",
    author="Raffel, C. and McFee, B. and Humphrey, E. J. and Salamon, J. and Nieto, O. and "
    "Liang, D. and Ellis, D. P. W.",
    title=r"mir\_eval: a transparent implementation of common {MIR} metrics",
    booktitle="Proc. ISMIR",
    year=2014,
    pages="367--372",
)
PESQ = format_bibtex(
    "inproceedings",
    "rix2001",
    author="Rix, A. W. and Beerends, J. G. and Hollier, M. P. and Hekstra, A. P.",
    title="Perceptual evaluation of speech quality ({PESQ}) -- a new method for speech quality "
    "assessment of telephone networks and codecs",
    booktitle="Proc. ICASSP",
    year=2001,
    volume=2,
    pages="749--752",
    doi="10.1109/ICASSP.2001.941023",
)
STOI = format_bibtex(
    "article",
    "taal2011",
    author="Taal, C. H. and Hendriks, R. C. and Heusdens, R. and Jensen, J.",
    title="An algorithm for intelligibility prediction of time-frequency weighted noisy speech",
    journal="IEEE Trans. Audio, Speech, and Language Processing",
    year=2011,
    volume=19,
    number=7,
    pages="2125--2136",
    doi="10.1109/TASL.2011.2114881",
)
ESTOI = format_bibtex(
    "article",
    "jensen2016",
    author="Jensen, J. and Taal, C. H.",
    title="An algorithm for predicting the intelligibility of speech masked by modulated noise "
    "maskers",
    journal="IEEE/ACM Trans. Audio, Speech, and Language Processing",
    year=2016,
    volume=24,
    number=11,
    pages="2009--2022",
    doi="10.1109/TASLP.2016.2585878",
)
SPARSE_NMF = format_bibtex(
    "techreport",
    "leroux2015",
    author="Le Roux, J. and Weninger, F. and Hershey, J. R.",
    title="Sparse {NMF} -- half-baked or well done?",
    institution="Mitsubishi Electric Research Laboratories",
    number="TR2015-023",
    year=2015,
)
EM = format_bibtex(
    "article",
    "dempster1977",
    author="Dempster, A. P. and Laird, N. M. and Rubin, D. B.",
    title="Maximum likelihood from incomplete data via the {EM} algorithm",
    journal="Journal of the Royal Statistical Society, Series B",
    year=1977,
    volume=39,
    number=1,
    pages="1--38",
    doi="10.1111/j.2517-6161.1977.tb01600.x",
)
MFA = format_bibtex(
    "techreport",
    "ghahramani1996",
    author="Ghahramani, Z. and Hinton, G. E.",
    title="The {EM} algorithm for mixtures of factor analyzers",
    institution="University of Toronto",
    number="CRG-TR-96-1",
    year=1996,
)
RESIDUAL_VQ = format_bibtex(
    "inproceedings",
    "juang1982",
    author="Juang, B.-H. and Gray, A. H.",
    title="Multiple stage vector quantization for speech coding",
    booktitle="Proc. ICASSP",
    year=1982,
    volume=7,
    pages="597--600",
    doi="10.1109/ICASSP.1982.1171604",
)
FACTORIAL_HMM = format_bibtex(
    "article",
    "ghahramani1997",
    author="Ghahramani, Z. and Jordan, M. I.",
    title="Factorial hidden {Markov} models",
    journal="Machine Learning",
    year=1997,
    volume=29,
    number="2--3",
    pages="245--273",
    doi="10.1023/A:1007425814087",
)
MULTI_TALKER = format_bibtex(
    "article",
    "hershey2010",
    author="Hershey, J. R. and Rennie, S. J. and Olsen, P. A. and Kristjansson, T. T.",
    title="Super-human multi-talker speech recognition: a graphical modeling approach",
    journal="Computer Speech and Language",
    year=2010,
    volume=24,
    pages="45--66",
)
ALGONQUIN = format_bibtex(
    "inproceedings",
    "frey2001",
    author="Frey, B. J. and Deng, L. and Acero, A. and Kristjansson, T.",
    title="{ALGONQUIN}: iterating {Laplace's} method to remove multiple types of acoustic "
    "distortion for robust speech recognition",
    booktitle="Proc. Eurospeech",
    year=2001,
)
CONSISTENT_WIENER = format_bibtex(
    "article",
    "leroux2013",
    author="Le Roux, J. and Vincent, E.",
    title="Consistent {Wiener} filtering for audio source separation",
    journal="IEEE Signal Processing Letters",
    year=2013,
    volume=20,
    number=3,
    pages="217--220",
    doi="10.1109/LSP.2012.2225617",
)
WHISPER = format_bibtex(
    "inproceedings",
    "radford2023",
    author="Radford, A. and Kim, J. W. and Xu, T. and Brockman, G. and McLeavey, C. and "
    "Sutskever, I.",
    title="Robust speech recognition via large-scale weak supervision",
    booktitle="Proc. ICML",
    year=2023,
    pages="28492--28518",
)
WAV2VEC2 = format_bibtex(
    "inproceedings",
    "baevski2020",
    author="Baevski, A. and Zhou, Y. and Mohamed, A. and Auli, M.",
    title="wav2vec 2.0: a framework for self-supervised learning of speech representations",
    booktitle="Advances in Neural Information Processing Systems",
    year=2020,
    volume=33,
    pages="12449--12460",
)
ROWEIS_2000 = format_bibtex(
    "inproceedings",
    "roweis2000",
    author="Roweis, S. T.",
    title="One microphone source separation",
    booktitle="Advances in Neural Information Processing Systems",
    year=2000,
    pages="793--799",
)
MAHALANOBIS = format_bibtex(
    "article",
    "mahalanobis1936",
    author="Mahalanobis, P. C.",
    title="On the generalised distance in statistics",
    journal="Proc. National Institute of Sciences of India",
    year=1936,
    volume=2,
    number=1,
    pages="49--55",
)
PLP = format_bibtex(
    "article",
    "hermansky1990",
    author="Hermansky, H.",
    title="Perceptual linear predictive ({PLP}) analysis of speech",
    journal="Journal of the Acoustical Society of America",
    year=1990,
    volume=87,
    number=4,
    pages="1738--1752",
    doi="10.1121/1.399423",
)
SPEED_PERTURBATION = format_bibtex(
    "inproceedings",
    "ko2015",
    author="Ko, T. and Peddinti, V. and Povey, D. and Khudanpur, S.",
    title="Audio augmentation for speech recognition",
    booktitle="Proc. Interspeech",
    year=2015,
    pages="3586--3589",
    doi="10.21437/Interspeech.2015-711",
)
VARGA_MOORE = format_bibtex(
    "inproceedings",
    "varga1990",
    author="Varga, A. P. and Moore, R. K.",
    title="Hidden {Markov} model decomposition of speech and noise",
    booktitle="Proc. ICASSP",
    year=1990,
)
GALES_YOUNG = format_bibtex(
    "article",
    "gales1996",
    author="Gales, M. J. F. and Young, S. J.",
    title="Robust continuous speech recognition using parallel model combination",
    journal="IEEE Trans. Speech and Audio Processing",
    year=1996,
)
STOCHASTIC_MATCHING = format_bibtex(
    "article",
    "sankar1996",
    author="Sankar, A. and Lee, C.-H.",
    title="A maximum-likelihood approach to stochastic matching for robust speech recognition",
    journal="IEEE Trans. Speech and Audio Processing",
    year=1996,
    volume=4,
    pages="190--202",
)
