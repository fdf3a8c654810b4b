softwarp_python_tests(cli)
