# In a process with BTI, indirect calls of the hooks must land on marks.
add_compile_options(-mbranch-protection=standard)
add_link_options(-mbranch-protection=standard)
# The files must load on a kernel with pages of any size.
add_link_options(LINKER:-z,max-page-size=65536,-z,common-page-size=65536)
