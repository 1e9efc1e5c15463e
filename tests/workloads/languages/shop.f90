! A shop's books, as in the other languages here. scripts/known_languages.py says what it prints.
module books
  implicit none
  type order
    integer(8) :: id
    real(8), allocatable :: history(:)
    integer(8) :: note(5)
    real(8) :: price
    integer(8) :: quantity
  end type
  type stats
    integer(8) :: misses, hits
  end type
  type(stats) :: shelves(1048576)
  real(8), allocatable :: stock(:, :)
contains
  real(8) function revenue(orders, step)
    type(order), intent(in) :: orders(:)
    integer(8), intent(in) :: step
    integer(8) :: at, which
    revenue = 0
    do at = 1, size(orders)
      which = iand(at * step, size(orders, kind=8) - 1) + 1
      revenue = revenue + orders(which)%price * orders(which)%quantity
    end do
  end function

  subroutine serve(times)
    integer(8), intent(in) :: times
    integer(8) :: at, which
    do at = 1, times
      which = iand(at * 40501, 1048575_8) + 1
      shelves(which)%hits = shelves(which)%hits + 1
    end do
  end subroutine

  ! Along the rows, which is the slow way.
  subroutine restock()
    integer :: row, column
    do row = 1, size(stock, 1)
      do column = 2, size(stock, 2)
        stock(row, column) = stock(row, column) + 0.5d0 * stock(row, column - 1)
      end do
    end do
  end subroutine
end module

program shop
  use books
  implicit none
  type(order), allocatable :: orders(:)
  character(8) :: argument
  integer(8) :: bits = 16, count, round
  real(8) :: total = 0
  call get_command_argument(1, argument)
  if (argument /= '') read (argument, *) bits
  count = 2**bits
  allocate (orders(count)) ! site: Order
  allocate (stock(1000, count / 128))
  orders%price = 2
  orders%quantity = 1
  stock = 1
  print '(a, 3(1x, i0), a)', 'Order', loc(orders), count, storage_size(orders) / 8, &
    ' id=0 history=8 note=72 price=112 quantity=120'
  print '(a, 1x, i0, a)', 'Stats', loc(shelves), ' 1048576 16 misses=0 hits=8'
  do round = 0, 23
    total = total + revenue(orders, merge(1_8, 40501 + 2 * round, mod(round, 4_8) > 0))
    if (mod(round, 4_8) == 0) call restock()
  end do
  call serve(16 * count)
  if (total + stock(7, 7) + shelves(7)%hits < 0) stop 1
end program
