// A shop's books, as in the other languages here. scripts/known_languages.py says what it prints.
package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"
)

type Order struct {
	id       int64
	note     [104]byte
	price    float64
	quantity int64
}

type Customer struct {
	balance float64
	name    string
}

type Stats struct{ misses, hits int64 }

var stats Stats

//go:noinline
func revenue(orders []Order, step int) (sum float64) {
	for at := range orders {
		order := &orders[at*step&(len(orders)-1)]
		sum += order.price * float64(order.quantity)
	}
	return
}

//go:noinline
func owed(customers map[int]*Customer) (sum float64) {
	for at := 0; at < 4*len(customers); at++ {
		sum += customers[at*40501&(len(customers)-1)].balance
	}
	return
}

// A leaf without a frame.
//
//go:noinline
func bump(times int) {
	for ; times > 0; times-- {
		atomic.AddInt64(&stats.hits, 1) // line: bump
	}
}

//go:noinline
func serve(count int, done *sync.WaitGroup) {
	bump(16 * count)
	done.Done()
}

func main() {
	bits, _ := strconv.Atoi(append(os.Args, "16")[1])
	count := 1 << bits
	orders, customers := make([]Order, count), map[int]*Customer{}
	for at := range orders {
		orders[at] = Order{id: int64(at), price: 2, quantity: 1}
		customers[at] = &Customer{1, "x"}
	}
	fmt.Println("Order", uintptr(unsafe.Pointer(&orders[0])), count, unsafe.Sizeof(orders[0]),
		"id=0 note=8 price=112 quantity=120")
	fmt.Println("Stats", uintptr(unsafe.Pointer(&stats)), "1 16 misses=0 hits=8")
	sum := owed(customers)
	for round := 0; round < 6; round++ {
		sum += revenue(orders, 40501+2*round) + revenue(orders, 1) + revenue(orders, 1) + revenue(orders, 1)
	}
	var done sync.WaitGroup
	done.Add(2)
	go serve(count, &done)
	go serve(count, &done)
	done.Wait()
	fmt.Fprintln(os.Stderr, sum)
}
