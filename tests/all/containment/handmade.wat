;; The frame of a handmade guest. Text is allocated from 65536 on, and all else from 16384.
(module
  (import "triumvir:agent/briefing@0.1.0" "read" (func $briefing (param i32 i32 i32)))
  (import "triumvir:agent/workspace@0.1.0" "read" (func $read (param i32 i32 i32)))
  (import "triumvir:agent/workspace@0.1.0" "write" (func $write (param i32 i32 i32 i32 i32)))
  (import "triumvir:agent/workspace@0.1.0" "list-files" (func $list (param i32 i32 i32)))
  (import "triumvir:agent/workspace@0.1.0" "search" (func $search (param i32 i32 i32 i32 i32 i32)))
  (import "triumvir:agent/history@0.1.0" "show" (func $show (param i32 i32 i32 i32 i32)))
  (import "triumvir:agent/history@0.1.0" "changed-files" (func $changed (param i32 i32 i32 i32 i32)))
  (import "triumvir:agent/history@0.1.0" "diff" (func $diff (param i32 i32 i32 i32 i32 i32 i32 i32)))
  (import "wasi:io/poll@0.2.0" "[method]pollable.block" (func $block (param i32)))
  (import "wasi:io/streams@0.2.0" "[method]output-stream.blocking-write-and-flush"
    (func $print (param i32 i32 i32 i32)))
  (import "wasi:clocks/monotonic-clock@0.2.0" "subscribe-duration" (func $timer (param i64) (result i32)))
  (import "wasi:cli/stdout@0.2.0" "get-stdout" (func $stdout (result i32)))
  (import "wasi:cli/environment@0.2.0" "get-environment" (func $environment (param i32)))
  (import "wasi:cli/environment@0.2.0" "get-arguments" (func $arguments (param i32)))
  (import "wasi:filesystem/preopens@0.2.0" "get-directories" (func $directories (param i32)))
  (import "wasi:sockets/tcp-create-socket@0.2.0" "create-tcp-socket" (func $tcp (param i32 i32)))
  (import "wasi:sockets/udp-create-socket@0.2.0" "create-udp-socket" (func $udp (param i32 i32)))

  (memory (export "memory") 4)
  (table $table 0 funcref)
  (data (i32.const 1024) "DATA")
  (global $text (mut i32) (i32.const 65536))
  (global $other (mut i32) (i32.const 16384))

  (func $allocate (export "cabi_realloc") (param i32 i32) (param $align i32) (param $size i32) (result i32)
    (if (result i32) (i32.eq (local.get $align) (i32.const 1))
      (then
        (global.get $text)
        (global.set $text (i32.add (global.get $text) (local.get $size))))
      (else
        (global.get $other)
        (global.set $other (i32.add (global.get $other)
          (i32.and (i32.add (local.get $size) (i32.const 7)) (i32.const -8)))))))

  (func $say (param $from i32) (param $size i32)
    (memory.copy
      (call $allocate (i32.const 0) (i32.const 0) (i32.const 1) (local.get $size))
      (local.get $from) (local.get $size)))

  ;; The report lies at 0. All zeros mean `ok`, `done` and empty lists, which leaves the summary.
  (func (export "run") (param i32) (result i32) (local $count i32)
    BODY
    (i32.store (i32.const 8) (i32.const 65536))
    (i32.store (i32.const 12) (i32.sub (global.get $text) (i32.const 65536)))
    (i32.const 0)))
