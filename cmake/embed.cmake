# Script behind gavial_embed(): writes the bytes of INPUTS to OUTPUT as the C array SYMBOL.
set(body "")
foreach(input IN LISTS INPUTS)
	file(READ ${input} hex HEX)
	string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
	string(APPEND body "${bytes}\n")
endforeach()
file(WRITE ${OUTPUT} "_Alignas(8) const char ${SYMBOL}[] = {\n${body}0 };\n"
	"const unsigned ${SYMBOL}_bytes = sizeof(${SYMBOL}) - 1;\n")
