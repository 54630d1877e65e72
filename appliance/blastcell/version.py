"""The version of both distributions: the appliance and the client."""

VERSION = "0.3.0"
