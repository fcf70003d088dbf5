# The wheel forces llama.cpp's common/ library on. Nothing loads it, and it takes minutes to compile.
set(LLAMA_BUILD_COMMON OFF)
