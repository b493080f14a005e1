// RUN: spec-opt %s --split-input-file --convert-tile-to-warps --verify-diagnostics

func.func @odd_tile(%n: index) attributes {kernel.launch = #kernel.launch<entry = "f">} {
  tile.jobs %n capacity 1 {
  ^bb0(%job: index):
    // expected-error @+1 {{gives a tile that is not made of blocks of 8x8}}
    %ids = tile.iota : vector<8x12xi32>
    tile.yield
  }
  return
}

// -----

func.func @transpose(%n: index) attributes {kernel.launch = #kernel.launch<entry = "f">} {
  tile.jobs %n capacity 1 {
  ^bb0(%job: index):
    %ids = tile.iota : vector<8x8xi32>
    // expected-error @+1 {{cannot be used on tiles}}
    %turned = vector.transpose %ids, [1, 0] : vector<8x8xi32> to vector<8x8xi32>
    tile.yield
  }
  return
}

// -----

func.func @not_streamed(%n: index) attributes {kernel.launch = #kernel.launch<entry = "f">} {
  tile.jobs %n capacity 1 {
  ^bb0(%job: index):
    %a = arith.constant dense<1.0> : vector<8x8xf32>
    // expected-error @+1 {{must multiply a tile by a streamed one}}
    %product = vector.contract {
        indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                         affine_map<(m, n, k) -> (m, n)>],
        iterator_types = ["parallel", "parallel", "reduction"]}
        %a, %a, %a : vector<8x8xf32>, vector<8x8xf32> into vector<8x8xf32>
    tile.yield
  }
  return
}
