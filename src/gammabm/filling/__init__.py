"""The network that fills wide gaps, which the option `imputer` asks for. Both audio and tables use it."""
