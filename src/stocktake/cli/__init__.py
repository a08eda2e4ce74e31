"""The `stocktake` command. Each command parses its options, calls the package that does the work, and prints.

The `*_text` modules write for people, and `sarif` and `junit` for CI. All of them print through `output`, which shows
a user's text as text. The verdict and the sentences come from the same code as the web pages' do.

A command imports what it needs when it runs, so that `check` does not pay for the web server or the worker.

The exit code says what was found, whatever becomes of the output: see `streams`. A signal unwinds the command and
cancels its queries: see `signals`.
"""
