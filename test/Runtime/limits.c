// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: sed 's/$ID/i32/g' %S/../Inputs/ngram.mlir > ngram.mlir
// RUN: %python -c "import linear_sources as s; print(s.Layer(4, 4, 'f32').linear())" >> ngram.mlir
// RUN: spec-compile ngram.mlir -o limits.so
// RUN: runtime-limits limits.so | FileCheck %s
//
// Sizes that only a call gives are refused just past their limits. Planning a
// call reads no tensor, so these need not exist.

#include "support.h"

static spec_library *library;

static void plan(const char *entry, const DLTensor *arguments, size_t count) {
  spec_call_plan found;
  report(spec_plan_call(library, entry, arguments, count, &found));
}

static void look_up(int64_t batch, int64_t history, int32_t depth) {
  int32_t one = 1;
  int64_t past[] = {batch, history}, drafts[] = {batch, depth};
  plan("ngram",
       (DLTensor[]){
           view(&one, kDLInt, 32, 2, past), view(&one, kDLInt, 32, 1, &batch),
           view(&depth, kDLInt, 32, 0, NULL), view(&one, kDLInt, 32, 0, NULL),
           view(&one, kDLInt, 32, 0, NULL), view(&one, kDLInt, 32, 2, drafts),
           view(&one, kDLInt, 32, 1, &batch)},
       7);
}

static void multiply(int64_t rows) {
  float number = 0;
  int64_t shape[] = {rows, 4}, packed[] = {1, 2048};
  plan("linear",
       (DLTensor[]){view(&number, kDLFloat, 32, 2, shape),
                    view(&number, kDLInt, 32, 2, packed),
                    view(&number, kDLFloat, 32, 2, shape)},
       3);
}

int main(int argc, char **argv) {
  const int64_t kMaxHistory = (INT64_C(1) << 30) - 1;
  if (spec_library_open(argv[1], (spec_device){SPEC_DEVICE_CPU, 0}, &library))
    return 1;
  // CHECK: 0: ok
  look_up(INT32_MAX, kMaxHistory, 1024);
  // CHECK-NEXT: 2: a call has 0 to 2147483647 requests {{.*}} not 2147483648
  look_up(INT32_MAX + INT64_C(1), 1, 1);
  // CHECK-NEXT: 2: 'history' gives H = 1073741824, but the limit is 1073741823
  look_up(1, kMaxHistory + 1, 1);
  // CHECK-NEXT: 5: the call has 1025 drafts
  look_up(1, 1, 1025);

  // CHECK-NEXT: 0: ok
  multiply(INT32_MAX);
  // CHECK-NEXT: 2: {{.*}} 2147483647 {{requests|rows}}
  multiply(INT32_MAX + INT64_C(1));
  spec_library_close(library);
  return 0;
}
