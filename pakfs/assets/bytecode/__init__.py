"""Blueprint code (Kismet bytecode): read it, show it in the manner of C++, and change its constants.

A function goes `reading` -> `flow` -> `inlining` -> `structure` -> `printing`; `listing` joins them.
An edit goes `changes` -> `editing` -> `writing`.
"""
