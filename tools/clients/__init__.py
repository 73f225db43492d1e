"""The checks that check_clients.py runs."""
