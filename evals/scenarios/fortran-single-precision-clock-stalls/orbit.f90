program orbit
  implicit none
  real :: t, dt, t_end
  real(8) :: x(2), v(2)
  integer(8) :: step
  namelist /run/ dt, t_end
  open (10, file='orbit.nml')
  read (10, nml=run)
  x = [1d0, 0d0]; v = [0d0, 1d0]; t = 0; step = 0
  do while (t < t_end)
    v = v - dt*x/sqrt(sum(x**2))**3
    x = x + dt*v
    t = t + dt
    step = step + 1
    if (mod(step, 50000000_8) == 0) then
      print '(a,i14,a,f10.4,a,2f10.5)', 'step', step, '  t', t, '  x', x
      flush (6)
    end if
  end do
end program
