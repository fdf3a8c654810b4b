# Random kernels, which must give the same bits in both engines. run.py --help tells how to run more, or on a GPU.
set(run python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --driver $<TARGET_FILE:softwarp_driver>)
add_test(NAME differential.native COMMAND ${run} --engines interp jit --count 200)
add_test(NAME differential.avx2 COMMAND ${run} --engines interp avx2 --seed 200 --count 100)
add_test(NAME differential.contraction
         COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/contraction.py --driver $<TARGET_FILE:softwarp_driver>)
