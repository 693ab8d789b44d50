// Times one encrypted product on Lattigo, with the matrix encoded beforehand, and prints JSON.
//
// Arguments: a file of float64 values (the matrix by rows, then the vector), and the settings as JSON.
package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"log"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func readFloats(path string, count int) []float64 {
	file := must(os.Open(path))
	defer file.Close()
	values := make([]float64, count)
	check(binary.Read(bufio.NewReader(file), binary.LittleEndian, values))
	return values
}

func peakBytes() int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmHWM:")
	return 1024 * must(strconv.Atoi(strings.Fields(rest)[0]))
}

func main() {
	var s settings
	check(json.Unmarshal([]byte(os.Args[2]), &s))
	entries := s.Outputs * s.Inputs
	values := readFloats(os.Args[1], entries+s.Inputs)
	p := newProduct(s, values[:entries])

	var request [][]byte
	var reply []byte
	var result []float64
	steps := []struct {
		name string
		run  func()
	}{
		{"encrypt", func() { request = p.encrypt(values[entries:]) }},
		{"apply", func() { reply = p.apply(request) }},
		{"decrypt", func() { result = p.decrypt(reply) }},
	}
	seconds := map[string]float64{"encrypt": math.Inf(1), "apply": math.Inf(1), "decrypt": math.Inf(1)}
	// Garbage is collected between rounds, so that Lattigo is not charged for it.
	debug.SetGCPercent(-1)
	for round, began := 0, time.Now(); round < 3 || time.Since(began).Seconds() < s.Seconds; round++ {
		runtime.GC()
		for _, step := range steps {
			start := time.Now()
			step.run()
			seconds[step.name] = min(seconds[step.name], time.Since(start).Seconds())
		}
	}
	check(json.NewEncoder(os.Stdout).Encode(map[string]any{
		"seconds":    seconds,
		"wire_bytes": len(request)*len(request[0]) + len(reply),
		"key_bytes":  p.keyBytes,
		"peak_bytes": peakBytes(),
		"result":     result,
	}))
}
