/* Runs Python inside itself. */
#include <Python.h>

static __attribute__((noinline)) int run_script(void)
{
    return PyRun_SimpleString("def inside():\n    return bytearray(900001)\nkept = inside()\n") !=
           0;
}

int main(void)
{
    Py_Initialize();
    int failed = run_script();
    Py_Finalize();
    Py_Initialize();
    failed |= run_script();
    return Py_FinalizeEx() || failed;
}
