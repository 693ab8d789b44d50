"""Array code on Paillier ciphertexts, with many values packed into each and no overflow.

After "Accelerating Privacy-Preserving Machine Learning With GeniBatch". See docs/batch.md.
"""

from packfed.batch.graph import Array, clear, encrypted
from packfed.batch.keys import PublicKey, SecretKey, keygen
from packfed.batch.messages import Message, Result
from packfed.batch.program import Program, compile

__all__ = [
    "Array",
    "Message",
    "Program",
    "PublicKey",
    "Result",
    "SecretKey",
    "clear",
    "compile",
    "encrypted",
    "keygen",
]
