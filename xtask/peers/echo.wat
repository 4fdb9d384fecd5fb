;; An Extism guest that takes its input into its own memory and gives it back, a word at a time.
(module
  (import "extism:host/env" "input_length" (func $input_length (result i64)))
  (import "extism:host/env" "input_load_u64" (func $input_word (param i64) (result i64)))
  (import "extism:host/env" "alloc" (func $reserve (param i64) (result i64)))
  (import "extism:host/env" "store_u64" (func $put_word (param i64 i64)))
  (import "extism:host/env" "output_set" (func $answer (param i64 i64)))
  ;; As much as a Rust guest starts with.
  (memory (export "memory") 17)

  (func $take (param $left i64)
    (loop $next
      (local.set $left (i64.sub (local.get $left) (i64.const 8)))
      (i64.store (i32.wrap_i64 (local.get $left)) (call $input_word (local.get $left)))
      (br_if $next (i64.gt_s (local.get $left) (i64.const 0)))))

  (func $give (param $block i64) (param $left i64)
    (loop $next
      (local.set $left (i64.sub (local.get $left) (i64.const 8)))
      (call $put_word
        (i64.add (local.get $block) (local.get $left))
        (i64.load (i32.wrap_i64 (local.get $left))))
      (br_if $next (i64.gt_s (local.get $left) (i64.const 0)))))

  (func (export "echo") (result i32) (local $bytes i64) (local $block i64)
    (call $take (local.tee $bytes (call $input_length)))
    (call $give (local.tee $block (call $reserve (local.get $bytes))) (local.get $bytes))
    (call $answer (local.get $block) (local.get $bytes))
    (i32.const 0)))
