# cmake -DFROM=... -DTO=... -P CompactPtx.cmake
# Plain PTX is embedded as text, of which comments, spacing and long labels are a sixth.
file(READ ${FROM} text)
string(REGEX REPLACE "[ \t]*//[^\n]*" "" text "${text}")
string(REGEX REPLACE "\n[\n\t ]+" "\n" text "${text}")
string(REPLACE " \t" " " text "${text}")
string(REPLACE ", " "," text "${text}")
string(REPLACE "$L__BB" "$B" text "${text}")
file(WRITE ${TO} "${text}")
