//===- Errors.cpp - The runtime's failures as exceptions ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Module.h"

using namespace spec;

/// The file is missing or damaged, so compiling it again may help.
static nb::handle libraryError;

static void setException(nb::handle type, const char *message) {
  if (nb::object text = nb::steal(PyUnicode_DecodeFSDefault(message)))
    PyErr_SetObject(type.ptr(), text.ptr());
}

void spec::raiseError(nb::handle type, const char *message) {
  setException(type, message);
  throw nb::python_error();
}

static nb::handle getErrorType(spec_result result) {
  switch (result) {
  case SPEC_ERROR_TYPE:
    return PyExc_TypeError;
  case SPEC_ERROR_ARGUMENT:
  case SPEC_ERROR_SHAPE:
  case SPEC_ERROR_DEVICE:
  case SPEC_ERROR_DEPTH:
  case SPEC_ERROR_NO_ENTRY:
    return PyExc_ValueError;
  case SPEC_ERROR_LIBRARY:
    return libraryError;
  default:
    return PyExc_RuntimeError;
  }
}

void spec::setError(spec_result result, const char *message) {
  setException(getErrorType(result), message);
}

void spec::check(spec_result result) {
  if (result != SPEC_OK)
    raiseError(getErrorType(result), spec_last_error());
}

void spec::defineErrors(nb::module_ &m) {
  libraryError = PyErr_NewException("spec_kernels._native.LibraryError",
                                    PyExc_RuntimeError, nullptr);
  m.attr("LibraryError") = libraryError;
}
