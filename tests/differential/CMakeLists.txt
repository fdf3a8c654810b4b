# Random kernels, which must give the same bits in both engines. run.py --help tells how to run more, or on a GPU.
function(differential_test name script)
  add_test(NAME differential.${name}
           COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}
                   --driver $<TARGET_FILE:softwarp_driver> ${ARGN})
  set_tests_properties(differential.${name} PROPERTIES LABELS differential)
endfunction()

differential_test(native run.py --engines interp jit quick --count 200)
differential_test(baseline run.py --engines interp baseline quick-baseline --seed 200 --count 80)
differential_test(hard run.py --engines interp jit --hard --count 15)
differential_test(tiles run.py --engines interp jit baseline quick --tiles --count 30)
# Lanes come to one mma from different depths of recursion, from a queue for a lock, and from different barriers.
differential_test(depths run.py --engines interp jit --seed 11353 --count 1)
differential_test(queue run.py --engines interp jit --seed 16997 --count 1)
differential_test(barriers run.py --engines interp jit --tiles --seed 981 --count 1)
# A value that leaves one loop becomes a parameter within the next, and leaves that too.
differential_test(loops run.py --engines interp jit --seed 9170 --count 1)
# What both engines share can be wrong only against a GPU. A change to the generator needs a new recording.
differential_test(recorded run.py --engines interp --count 400 --compare ${CMAKE_CURRENT_SOURCE_DIR}/h200.json)
differential_test(contraction contraction.py)
differential_test(flushing flushing.py)
differential_test(bounds bounds.py --count 120)
differential_test(quotients quotients.py --count 60)
