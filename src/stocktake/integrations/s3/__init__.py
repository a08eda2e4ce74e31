"""A prefix in a bucket of S3, or of a store that speaks its protocol.

Stores differ at the edges, so the code goes by their answers, and asks which one it is only where no answer tells. A
listing is the final word on whether a key exists, since HEAD may answer 403 for an absent key or 400 for a present one.
Every condition on a request is backed by a look just before it, since a store may ignore the condition, reject it, or
fail it wrongly.
"""
