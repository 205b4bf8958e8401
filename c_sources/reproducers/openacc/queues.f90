! Each step uses its own number as its async queue. Every queue is a stream that the runtime keeps, so they
! pile up. The correct version uses one queue.
program queues
  use mpi
  implicit none
  real :: field(1024)
  character(len=8) :: mode
  integer :: status, step, queue, i

  call MPI_Init(status)
  if (status /= 0) error stop 'MPI_Init failed'
  call get_command_argument(1, mode)
  field = 0
  !$acc data copy(field)
  do step = 1, 256
    queue = merge(1, step, mode == 'fixed')
    !$acc parallel loop async(queue) ! LEAK
    do i = 1, 1024
      field(i) = field(i) + 1
    end do
    !$acc wait(queue)
  end do
  !$acc end data
  if (field(1) /= 256) error stop 'the sum is wrong'
  call MPI_Finalize(status)
end program queues
