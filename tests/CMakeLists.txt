pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_probe(crosscheck ${PROBE_SOURCES} crosscheck/crosscheck.c)
target_link_options(crosscheck PRIVATE LINKER:--wrap=mw_heap_record,--wrap=mw_table_append
                    LINKER:--wrap=mw_slow_walk)
add_probe(small-tables ${PROBE_SOURCES})
target_compile_definitions(small-tables PRIVATE MW_TABLE_ORDERS=12)

# Both probes with their assertions and the check of the lock order, and the core without hooks.
add_probe(debug-probe ${PROBE_SOURCES})
add_check_probe(debug-check)
set_target_properties(crosscheck small-tables debug-probe debug-check
                      PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(PROBE_CORE ${PROBE_SOURCES})
list(FILTER PROBE_CORE EXCLUDE REGEX "/src/probe/(attach|hooks|devices|heap/[^s]|libraries|start|core/real)")
add_executable(probe-internals probe/internals.c ${PROBE_CORE})
target_link_options(probe-internals PRIVATE LINKER:--wrap=mw_lock_wait)
target_link_libraries(probe-internals PRIVATE Threads::Threads)
foreach(target debug-probe debug-check probe-internals)
  target_compile_options(${target} PRIVATE -UNDEBUG)
endforeach()

# The parts of the probe that work without hooks.
set(PROBE_PARTS heap/blocks heap/buckets heap/large_blocks core/assert core/index core/filter core/linker
    core/lock core/lock_order core/maps core/memory core/ranges core/sys
    unwind/cfi unwind/step)
list(TRANSFORM PROBE_PARTS REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/probe/\\0.c")
file(GLOB UNIT_TESTS CONFIGURE_DEPENDS unit/test_*.c)

add_custom_target(plain-tests) # the unit tests without sanitizers

function(add_unit_tests suffix core)
  add_library(unit-support${suffix} STATIC ${PROBE_PARTS} unit/support.c)
  target_link_libraries(unit-support${suffix} PUBLIC ${core} PkgConfig::CMOCKA ${CMAKE_DL_LIBS})
  foreach(source ${UNIT_TESTS})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name}${suffix} ${source})
    target_link_libraries(${name}${suffix} PRIVATE unit-support${suffix})
    add_test(NAME ${name}${suffix} COMMAND ${name}${suffix})
    add_dependencies(plain-tests ${name})
  endforeach()
endfunction()

# Everything is tested twice: as it ships, and under the sanitizers with assertions on.
add_core(memwhy-core-sanitized)
set(SANITIZE -fsanitize=address,undefined -fno-sanitize-recover=all -UNDEBUG)
target_compile_options(memwhy-core-sanitized PUBLIC ${SANITIZE} -O1 -Wno-conversion -Wno-sign-conversion)
target_link_options(memwhy-core-sanitized PUBLIC ${SANITIZE})
add_unit_tests("" memwhy-core)
add_unit_tests(-sanitized memwhy-core-sanitized)

list(FILTER CLI_SOURCES EXCLUDE REGEX "library_memory.c") # the sanitizer has malloc
add_executable(memwhy-sanitized ${CLI_SOURCES})
target_link_libraries(memwhy-sanitized PRIVATE memwhy-core-sanitized)

# The pool's tests stand in front of calloc, to make it fail.
function(add_pool_tests suffix)
  add_library(pool-support${suffix} STATIC pool/device.c unit/support.c ${POOL_SOURCES})
  target_compile_options(pool-support${suffix} PUBLIC ${ARGN})
  target_link_options(pool-support${suffix} PUBLIC ${ARGN} LINKER:--wrap=calloc)
  target_link_libraries(pool-support${suffix} PUBLIC PkgConfig::CMOCKA ${CMAKE_DL_LIBS})
  foreach(name model cases)
    add_executable(pool_${name}${suffix} pool/${name}.c)
    target_link_libraries(pool_${name}${suffix} PRIVATE pool-support${suffix})
    add_test(NAME pool_${name}${suffix} COMMAND pool_${name}${suffix})
    add_dependencies(plain-tests pool_${name})
  endforeach()
endfunction()

add_pool_tests("")
add_pool_tests(-sanitized ${SANITIZE} -O1 -Wno-conversion -Wno-sign-conversion)

add_executable(pool_stress pool/stress.c ${POOL_SOURCES})
target_compile_options(pool_stress PRIVATE -fsanitize=thread -O1)
target_link_options(pool_stress PRIVATE -fsanitize=thread)
target_link_libraries(pool_stress PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Older ThreadSanitizers cannot cope with all of the kernel's address randomisation.
add_test(NAME pool_stress COMMAND sh -c "setarch -R true 2>/dev/null && exec setarch -R $0; exec $0"
         $<TARGET_FILE:pool_stress>)
