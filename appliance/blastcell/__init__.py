"""Blastcell, a malware-analysis sandbox appliance.

Modules whose names begin with an underscore are internal and may change in any release.
"""
