// RUN: spec-opt %s | spec-opt --convert-tile-to-warps --cse | FileCheck %s --check-prefix=WARPS
// RUN: spec-opt %s --convert-tile-to-simd="width=16 registers=32" | FileCheck %s --check-prefix=SIMD

#lhs = affine_map<(m, n, k) -> (m, k)>
#rhs = affine_map<(m, n, k) -> (n, k)>
#sum = affine_map<(m, n, k) -> (m, n)>

// Each query's greatest score against each tile of 16 keys.
func.func @peaks(%queries: memref<?x32xbf16>, %keys: memref<?x32xbf16>, %peaks: memref<?x?x1xf32>,
                 %tiles: index) attributes {kernel.launch = #kernel.launch<entry = "peaks">} {
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %true = arith.constant true
  tile.jobs %c1 capacity 1 {
  ^bb0(%job: index):
    tile.stream %tiles from %keys : memref<?x32xbf16> plan {
    ^bb0(%step: index):
      tile.yield %step : index
    } locate {
    ^bb0(%step: index, %row: index):
      %first = arith.muli %step, %c16 : index
      %key = arith.addi %first, %row : index
      tile.yield %true, %key : i1, index
    } body {
    ^bb0(%step: index, %tile: vector<16x32xbf16>):
      tile.workers %c1 capacity 1 {
      ^bb0(%worker: index):
        %q = tile.load %queries : memref<?x32xbf16>, vector<16x32xbf16> {
        ^bb0(%row: index):
          tile.yield %row : index
        }
        %zero = arith.constant dense<0.0> : vector<16x16xf32>
        %scores = vector.contract {indexing_maps = [#lhs, #rhs, #sum],
                                   iterator_types = ["parallel", "parallel", "reduction"]}
            %q, %tile, %zero : vector<16x32xbf16>, vector<16x32xbf16> into vector<16x16xf32>
        %peak = tile.row_max %scores : vector<16x16xf32>
        tile.store %peak, %peaks : memref<?x?x1xf32>, vector<16x1xf32> {
        ^bb0(%row: index):
          tile.yield %true, %step, %row : i1, index, index
        }
        tile.yield
      }
      tile.yield
    }
    tile.yield
  }
  return
}

// Two buffers of one tile. A step's copy starts before the wait for the last one's.
// WARPS-LABEL: func.func @peaks_stage0
// WARPS-SAME:    workers = 4
// WARPS:         kernel.scratch : memref<2048xi8>
// WARPS:         scf.for
// WARPS:           nvvm.cp.async.shared.global {{.*}}, 16, cache = {{ *}}cg
// WARPS:           nvvm.cp.async.commit.group
// WARPS:           nvvm.cp.async.wait.group 1
// WARPS:           kernel.barrier
// WARPS:           nvvm.ldmatrix
// WARPS-COUNT-2:   nvvm.mma.sync
// WARPS:           nvvm.ldmatrix
// WARPS-COUNT-2:   nvvm.mma.sync
// WARPS-NOT:       nvvm.mma.sync
// Each of a lane's two rows is shared by four lanes.
// WARPS-COUNT-4:   kernel.shuffle
// WARPS:           kernel.barrier
// WARPS-NOT:     tile.

// A 16x16 transposition takes four rounds. Each of the 16 rows then has one sum.
// SIMD-LABEL: func.func @peaks
// SIMD:         row.sweep jobs
// SIMD:           memref.atomic_rmw addi
// SIMD-COUNT-64:  vector.shuffle {{.*}} : vector<16xi32>, vector<16xi32>
// SIMD:           llvm.intr.prefetch
// SIMD-COUNT-16:  llvm.x86.avx512bf16.dpbf16ps.512
// SIMD-NOT:       dpbf16ps
// SIMD-NOT:     tile.
