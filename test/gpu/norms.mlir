// The GPU check's norms and rotary embeddings, alone and fused, at a real model's sizes.

!states = tensor<?x4096xbf16>
!weight = tensor<4096xbf16>
!small = tensor<?x?x771xf32>
!ofSmall = tensor<771xf32>
!heads = tensor<?x?x8x128xbf16>
!ofHead = tensor<128xbf16>
!cache = memref<?x?x8x128xbf16>
!positions = tensor<?x?xi32>
!ids = tensor<?xi32>
!packed = !spec.packed<64x4096xi4>

func.func @rms_norm(%x: !states, %weight: !weight) -> !states {
  %y = spec.rms_norm %x : !states -> !states epsilon(1.0e-5) weight(%weight : !weight)
  return %y : !states
}

func.func @layer_norm(%x: !small, %weight: !ofSmall, %bias: !ofSmall) -> !small {
  %y = spec.layer_norm %x : !small -> !small epsilon(1.0e-5)
      weight(%weight : !ofSmall) bias(%bias : !ofSmall)
  return %y : !small
}

func.func @head_norm(%x: !heads, %weight: !ofHead) -> !heads {
  %y = spec.rms_norm %x : !heads -> !heads epsilon(1.0e-6) weight(%weight : !ofHead) round_first
  return %y : !heads
}

func.func @rotary(%x: !heads, %positions: !positions, %frequencies: tensor<64xf32>) -> !heads {
  %y = spec.rotary %x, %positions, %frequencies : !heads, !positions, tensor<64xf32>
  return %y : !heads
}

func.func @pack(%weight: tensor<64x4096xbf16>) -> !packed {
  %packed = spec.pack %weight : tensor<64x4096xbf16> to !packed
  return %packed : !packed
}

func.func @linear(%x: !states, %packed: !packed) -> tensor<?x64xf32> {
  %y = spec.linear %x, %packed : !states, !packed -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}

func.func @norm_and_linear(%x: !states, %weight: !weight, %packed: !packed) -> tensor<?x64xf32> {
  %n = spec.rms_norm %x : !states -> !states epsilon(1.0e-5) weight(%weight : !weight)
  %y = spec.linear %n, %packed : !states, !packed -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}

func.func @turn_and_append(%x: !heads, %weight: !ofHead, %positions: !positions,
                           %frequencies: tensor<64xf32>, %k: !cache, %v: !cache,
                           %lengths: !ids) -> !ids {
  %n = spec.rms_norm %x : !heads -> !heads epsilon(1.0e-6) weight(%weight : !ofHead) round_first
  %keys = spec.rotary %n, %positions, %frequencies : !heads, !positions, tensor<64xf32>
  %status = spec.append_kv rows(%keys, %x : !heads) cache(%k, %v : !cache)
      context_lens(%lengths : !ids)
  return %status : !ids
}
