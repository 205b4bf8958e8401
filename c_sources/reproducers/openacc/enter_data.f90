! An array is put on the device by `enter data`, and deallocated on the host with no `exit data`.
program enter_data
  use openacc
  implicit none
  integer, parameter :: n = 16 * 1024 * 1024
  real, allocatable :: field(:)
  character(len=8) :: mode
  integer :: i

  call get_command_argument(1, mode)
  call acc_init(acc_device_nvidia)
  allocate(field(n))
  call enter(field)
  !$acc parallel loop present(field(1:n))
  do i = 1, n
    field(i) = 1.0
  end do
  if (mode == 'fixed') call leave(field)
  deallocate(field)

contains

  subroutine enter(values)
    real :: values(n)
    !$acc enter data create(values) ! LEAK
  end subroutine enter

  subroutine leave(values)
    real :: values(n)
    !$acc exit data delete(values)
  end subroutine leave

end program enter_data
