# Generated from Limits.td. Refresh it with: ninja spec-tables
"""The compiler's limits, and the sizes of its layouts."""

SOURCE_VERSION = 1
"""The newest version of the dialect's syntax."""
MAX_VOCABULARY = 4194304
"""Bounds a row's partial results, which a CPU kernel keeps on its stack."""
MAX_DRAFTS = 1024
"""The draft tokens of one request."""
MAX_HISTORY = 1073741823
"""The penalties count a token in 30 bits."""
MAX_RANKS = 1024
"""Every rank merges the partial results of all, in turn."""
MAX_CANDIDATES = 4096
"""Ranking takes time in the square of this."""
MAX_NGRAM = 1024
"""The longest suffix that a lookup matches."""
MAX_HEAD_SIZE = 512
"""A GPU's warp keeps its rows' queries and sums in registers."""
MAX_STATE_SIZE = 256
"""A GPU's thread keeps a column of a recurrent state in registers."""
MAX_CACHES = 384
"""Each cache's address is a kernel parameter, of which a GPU takes 512."""
MAX_RECURRENT_LAYERS = 128
"""A recurrent layer has three buffers that count as caches."""
MAX_TAPS = 8
"""A convolution's taps are unrolled."""
MAX_INPUTS = 1048576
"""Offsets within a panel of weights, and within a block of rows, are i32s."""
MAX_LINEAR_ROWS = 64
"""The rows of one pass over weights, which a GPU's shared memory holds."""
MAX_EXPERTS = 1024
"""Ranking a row's experts takes time in the square of this."""
MAX_CHOSEN_EXPERTS = 32
"""A block's choices are sorted in a GPU's shared memory."""
MAX_ROTARY_PAIRS = 512
"""A token's sines and cosines are in a GPU's shared memory."""
MAX_LIST_LENGTH = 4096
"""Each element of a list is an argument of the call."""
MAX_CALL_DEPTH = 64
"""Calls within calls, which ends a recursion."""
MAX_PROGRAM_OPS = 100000
"""The ops of an entry point, once its calls are written out."""
MAX_CONTEXT = 1073741824
"""Positions are i32s, with room for a tree and a last tile."""
CONFIDENCE_BINS = 16
"""`spec.top_confidence` keeps a tally for each of so many bins."""
PANEL_OUTPUTS = 64
"""The outputs in a panel of packed weights."""
GROUP_INPUTS = 32
"""The inputs in a group of packed weights."""
HEAD_STEP = 4
"""A recurrent head is made of runs of so many f32s, which move at once."""
RECORD_STEP = 16
"""A recurrent layer's records are whole cache lines of so many f32s."""
