"""What `stocktake demo` runs on: a private PostgreSQL, and a small site with planted faults.

The server listens only on a socket in a temporary folder, and goes with that folder when the demo ends or is
interrupted. The demo reads none of the user's database URLs. The tests start their servers the same way.
"""
