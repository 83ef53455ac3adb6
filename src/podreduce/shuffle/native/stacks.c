/* Copying the stacks of all threads, for the profiler.
 *
 * Python code that held another thread's frame could be interrupted, and would then keep that
 * frame's files open after its function had returned. Here, nothing else runs until all are let go.
 */
#include "module.h"

static PyObject *stack_from(PyFrameObject *top) {
    PyObject *stack = PyList_New(0);
    PyFrameObject *frame = (PyFrameObject *)Py_NewRef(top);
    while (stack && frame) {
        PyObject *call = Py_BuildValue("Nii", PyFrame_GetCode(frame), PyFrame_GetLasti(frame),
                                       PyFrame_GetLineNumber(frame));
        if (!call || PyList_Append(stack, call) < 0) Py_CLEAR(stack);
        Py_XDECREF(call);
        if (stack) Py_SETREF(frame, PyFrame_GetBack(frame));
    }
    Py_XDECREF(frame);
    return stack;
}

PyObject *thread_stacks(PyObject *module, PyObject *current_frames) {
    int was_collecting = PyGC_Disable(); /* a collection could run any code */
    PyObject *stacks = PyObject_CallNoArgs(current_frames), *thread, *frame;
    Py_ssize_t at = 0;
    while (stacks && PyDict_Next(stacks, &at, &thread, &frame)) {
        PyObject *stack = stack_from((PyFrameObject *)frame);
        if (!stack || PyDict_SetItem(stacks, thread, stack) < 0) Py_CLEAR(stacks);
        Py_XDECREF(stack);
    }
    if (was_collecting) PyGC_Enable();
    return stacks;
}
