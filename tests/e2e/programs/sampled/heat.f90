! Works in a procedure of a module.
module heat
contains
  subroutine diffuse()
    real, volatile :: cell = 0
    real :: seconds = 0
    do while (seconds < 0.1)
      do i = 1, 1000000
        cell = cell / 2 + 1
      end do
      call cpu_time(seconds)
    end do
  end subroutine
end module

program simulate
  use heat
  call diffuse()
end program
