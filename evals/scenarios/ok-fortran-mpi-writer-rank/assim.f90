program assim
  use mpi
  implicit none
  integer :: rank, ierr, n
  logical :: ready
  real(8) :: obs, state = 280
  call mpi_init(ierr)
  call mpi_comm_rank(mpi_comm_world, rank, ierr)
  if (rank == 0) open (10, file='analysis.dat')
  if (rank == 1) open (11, file='station.feed', action='read')
  do n = 1, 500
    if (rank == 1) then
      read (11, *) obs
      call mpi_send(obs, 1, mpi_double_precision, 0, n, mpi_comm_world, ierr)
    else
      do
        call mpi_iprobe(1, n, mpi_comm_world, ready, mpi_status_ignore, ierr)
        if (ready) exit
        call sleep(1)
      end do
      call mpi_recv(obs, 1, mpi_double_precision, 1, n, mpi_comm_world, mpi_status_ignore, ierr)
      state = state + 0.2d0*(obs - state)
      write (10, *) n, state
      flush (10)
    end if
  end do
  call mpi_finalize(ierr)
end program
